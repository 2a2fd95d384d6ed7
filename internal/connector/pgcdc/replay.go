package pgcdc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/millrace-project/millrace/pipeline"
)

func (s *source) connectReplication(ctx context.Context) (*pgconn.PgConn, error) {
	config := s.config.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connect for replication: %w", err)
	}
	return conn, nil
}

func (s *source) startReplication(ctx context.Context, conn *pgconn.PgConn, slot string, from pglogrepl.LSN) error {
	names := "'" + strings.ReplaceAll(quote(s.publication), "'", "''") + "'"
	err := pglogrepl.StartReplication(ctx, conn, slot, from, pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names " + names}})
	if err != nil {
		return fmt.Errorf("start slot %s: %w", slot, s.explain(err))
	}
	return nil
}

// explain says what to do when the server will not stream.
func (s *source) explain(err error) error {
	const inUse, missing, invalidated = "55006", "42704", "55000"
	switch e, ok := errors.AsType[*pgconn.PgError](err); {
	case ok && e.Code == inUse:
		return fmt.Errorf("%w (%w)", err, pipeline.ErrTransient)
	case ok && (e.Code == missing || e.Code == invalidated):
		return s.gap(CauseLog, "%v", err)
	}
	return err
}

// delivery is one message of a replication stream: pgoutput's, or else a sign of life.
type delivery struct {
	// data is valid until the next message is received.
	data []byte
	// sent is how far the server has read its log, if data is nil.
	sent pglogrepl.LSN
}

// receive returns the next message, or os.ErrDeadlineExceeded. It answers the server if that asks.
func (s *source) receive(conn *pgconn.PgConn, answers *feedback) (delivery, error) {
	const header = 25 // the tag, two LSNs and a time
	message, err := conn.Frontend().Receive()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return delivery{}, err
	} else if err != nil {
		return delivery{}, fmt.Errorf("the connection was lost: %w (%w)", err, pipeline.ErrTransient)
	}
	switch m := message.(type) {
	case *pgproto3.CopyData:
		if len(m.Data) > header && m.Data[0] == pglogrepl.XLogDataByteID {
			return delivery{data: m.Data[header:]}, nil
		}
		if len(m.Data) == 0 || m.Data[0] != pglogrepl.PrimaryKeepaliveMessageByteID {
			return delivery{}, errMalformed
		}
		k, err := pglogrepl.ParsePrimaryKeepaliveMessage(m.Data[1:])
		if k.ReplyRequested {
			answers.confirm(0)
		}
		return delivery{sent: k.ServerWALEnd}, err
	case *pgproto3.ErrorResponse:
		return delivery{}, s.explain(pgconn.ErrorResponseToPgError(m))
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return delivery{}, fmt.Errorf("the server is shutting down (%w)", pipeline.ErrTransient)
	}
	return delivery{}, nil
}

var errSilent = fmt.Errorf("the server has not answered for %s (%w)", silenceLimit, pipeline.ErrTransient)

func isRowChange(kind byte) bool { return kind == 'I' || kind == 'U' || kind == 'D' }

// rowsAdded returns what a change does to the number of its table's rows.
func rowsAdded(kind byte) int64 {
	switch kind {
	case 'I':
		return 1
	case 'D':
		return -1
	}
	return 0
}

// visitor is given each message between a transaction's Begin and its Commit.
type visitor func(begin *pglogrepl.BeginMessage, data []byte) error

// replay reads the transactions that committed between two points, and leaves the slot where it is.
func (s *source) replay(ctx context.Context, from, to pglogrepl.LSN, visit visitor) error {
	conn, err := s.connectReplication(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if err := conn.Exec(ctx, walEndQuery).Close(); err != nil {
		return err
	}
	slot, err := s.slotToReplay(ctx, conn)
	if err != nil {
		return err
	}
	if err := s.startReplication(ctx, conn, slot, from); err != nil {
		return err
	}
	var answers feedback
	answers.start(conn)
	err = s.visitUntil(ctx, conn, &answers, to, visit)
	answers.end()
	if err != nil || slot != s.slot {
		return err
	}
	_ = conn.Close(ctx) // the next step waits for the server to notice
	_, err = s.idleSlot(ctx, slot)
	return err
}

// slotToReplay returns the job's slot or, if its stream holds that, a copy that ends with conn.
func (s *source) slotToReplay(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	if !s.streaming && !s.temporary {
		return s.slot, nil
	}
	slot := fmt.Sprintf("%.50s_%d", s.slot, conn.PID())
	err := conn.Exec(ctx, fmt.Sprintf("SELECT pg_copy_logical_replication_slot(%s, %s, true)", literal(s.slot), literal(slot))).Close()
	const noneFree = "53400"
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == noneFree {
		// A job that starts again can use its own slot.
		return "", fmt.Errorf("no replication slot is free for checking a change to a table; raise max_replication_slots (%w)",
			pipeline.ErrTransient)
	}
	return slot, err
}

func (s *source) visitUntil(ctx context.Context, conn *pgconn.PgConn, answers *feedback, to pglogrepl.LSN, visit visitor) error {
	var begin *pglogrepl.BeginMessage
	for silence := time.Duration(0); silence < silenceLimit; silence += tick {
		if err := errors.Join(context.Cause(ctx), conn.Conn().SetReadDeadline(time.Now().Add(tick))); err != nil {
			return err
		}
		for {
			m, err := s.receive(conn, answers)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				break
			}
			silence = 0
			switch {
			case err != nil:
				return err
			case m.data == nil:
				if begin == nil && m.sent >= to {
					return nil
				}
			case m.data[0] == byte(pglogrepl.MessageTypeBegin):
				begin = &pglogrepl.BeginMessage{}
				if err := begin.Decode(m.data[1:]); err != nil || begin.FinalLSN >= to {
					return err
				}
			case m.data[0] == byte(pglogrepl.MessageTypeCommit):
				begin = nil
			case begin == nil:
				return errMalformed
			default:
				if err := visit(begin, m.data); err != nil {
					return err
				}
			}
		}
	}
	return errSilent
}
