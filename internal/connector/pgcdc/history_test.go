package pgcdc_test

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/connector/pgcdc"
)

// restored starts a server on a copy of an idle one's files, slots and all. If promoted, it begins a new timeline.
func restored(d db, promoted bool) db {
	t := d.t
	t.Helper()
	data := d.exec("CHECKPOINT", "SHOW data_directory")
	url, _ := serverFrom(t, func(dir string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		port := listener.Addr().(*net.TCPAddr).Port
		listener.Close()
		script := fmt.Sprintf(`cp -a "$0" postgres && echo %d >postgres.port && cd postgres && rm postmaster.pid &&
			printf "port = %[1]d\nrestore_command = 'false'\n" >>postgresql.conf`, port)
		cmd := exec.Command("sh", "-c", script, data)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		if promoted {
			cmd = exec.Command("cp", "-p", "PG_VERSION", "recovery.signal") // any file of the server's user
			cmd.Dir = filepath.Join(dir, "postgres")
			if err := cmd.Run(); err != nil {
				t.Fatal(err)
			}
		}
	})
	copied := db{t, url}
	for deadline := time.Now().Add(patience); copied.holds("NOT pg_is_in_recovery()")() != nil && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
	return copied
}

func TestARestoredServerStopsTheJobUnlessItHasAllThatWasRead(t *testing.T) {
	t.Parallel()
	url, restart := ownServer(t)
	f := newBareJob(t, url)
	f.script(plain)
	f.succeeds()
	early := []db{restored(f.db, false), restored(f.db, true)}
	f.exec("INSERT INTO t VALUES (3, 3)")
	f.succeeds()
	restart() // the slot may now be behind the position, as it is in the copies
	f.succeeds()

	jobOn := func(d db) *bareJob {
		moved := newBareJob(t, d.url)
		moved.position = f.position
		return moved
	}
	for _, d := range early {
		d.exec("INSERT INTO t VALUES (4, 4)", "SELECT pg_switch_wal()", "INSERT INTO t VALUES (5, 5)")
		jobOn(d).stops(pgcdc.CauseLog)
	}
	late := restored(f.db, true)
	late.exec("INSERT INTO t VALUES (6, 6)")
	moved := jobOn(late)
	if moved.succeeds(); moved.rows != 1 {
		t.Errorf("after a failover that lost nothing, got %d rows", moved.rows)
	}

	system := f.exec("SELECT system_identifier FROM pg_control_system()")
	f.position = []byte(strings.Replace(string(f.position), system, "1", 1))
	f.stops(pgcdc.CauseLog)
}
