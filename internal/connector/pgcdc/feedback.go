package pgcdc

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const statusInterval = 500 * time.Millisecond

// epoch is where PostgreSQL's clock starts.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// feedback tells the server that we are alive, and what it may forget. It writes
// to the socket itself, so that it goes on while the reader waits for the job.
// A write that fails is left for the reader to notice.
type feedback struct {
	mu        sync.Mutex
	conn      *pgconn.PgConn // nil unless streaming
	confirmed pglogrepl.LSN
	timer     *time.Timer
}

func (f *feedback) start(conn *pgconn.PgConn) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.conn, f.timer = conn, time.AfterFunc(0, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.conn != nil {
			f.status(true)
			f.timer.Reset(statusInterval)
		}
	})
}

// confirm lets the server forget all before lsn. With 0, it only answers the server.
func (f *feedback) confirm(lsn pglogrepl.LSN) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.confirmed = max(f.confirmed, lsn); f.conn != nil {
		f.status(false)
	}
}

func (f *feedback) status(wantReply bool) {
	data := []byte{pglogrepl.StandbyStatusUpdateByteID}
	for range 3 { // written, flushed and applied
		data = binary.BigEndian.AppendUint64(data, uint64(f.confirmed))
	}
	data = append(binary.BigEndian.AppendUint64(data, uint64(time.Since(epoch).Microseconds())), 0)
	if wantReply {
		data[len(data)-1] = 1
	}
	f.send(&pgproto3.CopyData{Data: data})
}

func (f *feedback) send(message pgproto3.FrontendMessage) {
	data, _ := message.Encode(nil) // fails only if it is huge
	_ = f.conn.Conn().SetWriteDeadline(time.Now().Add(silenceLimit))
	_, _ = f.conn.Conn().Write(data)
}

// end leaves the stream in order, so that the server takes the last confirmation and frees the slot.
func (f *feedback) end() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.conn == nil {
		return
	}
	f.timer.Stop()
	f.send(&pgproto3.CopyDone{})
	_ = f.conn.Conn().SetReadDeadline(time.Now().Add(closeTimeout / 2))
	for {
		message, err := f.conn.Frontend().Receive()
		if _, ready := message.(*pgproto3.ReadyForQuery); ready || err != nil {
			f.conn = nil
			return
		}
	}
}
