package e2e

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/internal/testenv"
)

const maskSecret = "a secret of the test"

// TestMaskedShop runs the job of examples/postgres. It copies a busy shop through a masking
// guest into a replica with the same constraints, and is killed in the snapshot and in the stream.
func TestMaskedShop(t *testing.T) {
	testenv.Postgres(t) // skips before anything is built
	binary, mask := buildMillrace(t), testenv.Guest(t, "examples/postgres")
	for _, d := range []dialect{onPostgres, onMySQL} {
		t.Run(string(d), func(t *testing.T) {
			t.Parallel()
			s := newShop(t, d, binary, mask)
			closeShop := s.open()

			s.killDuringSnapshot()
			for i := range 5 {
				job := s.startJob("job.yaml")
				s.waitForNewOrder(job)
				time.Sleep(time.Duration(i) * 70 * time.Millisecond) // each kill falls elsewhere between two commits
				job.kill()
				s.requireWholeTransactions()
			}

			job := s.startJob("job.yaml")
			s.waitForNewOrder(job)
			check(t, closeShop())
			job.waitUntil(s.difference)
			s.requireOnlyRealDeletes()
		})
	}
}

type shop struct {
	t               *testing.T
	source, replica *database
	binary, dir     string
}

func newShop(t *testing.T, d dialect, binary, mask string) *shop {
	s := &shop{t: t, source: connectPostgres(t, testenv.Postgres(t)), replica: newTarget(t, d), binary: binary, dir: t.TempDir()}
	schema := strings.TrimSuffix(s.read(testenv.Root("examples", "postgres", "shop.sql")), ";\n")
	for statement := range strings.SplitSeq(schema, ";\n") {
		s.source.exec("%s", statement)
		s.replica.exec("%s", statement)
	}
	fillShop(s.source)
	addDeleteTrigger(s.replica, shopTable("customers"))
	addDeleteTrigger(s.replica, shopTable("orders"))

	job := s.read(testenv.Root("examples", "postgres", "job.yaml"))
	job = strings.Replace(job, "job.name: mask-shop", "job.name: "+filepath.Base(s.source.url), 1) // slots are named after jobs
	s.write("job.yaml", job)
	s.write("slow.yaml", strings.Replace(job, "env:", "env:\n  read_limit.rows_per_second: 500", 1))
	s.write("mask.wasm", s.read(mask))
	return s
}

// shopTable describes a table whose key is id.
func shopTable(name string) *table {
	return &table{name: name, key: &unique{columns: []*column{{name: "id"}}}}
}

func (s *shop) read(path string) string {
	data, err := os.ReadFile(path)
	check(s.t, err)
	return string(data)
}

func (s *shop) write(name, text string) {
	check(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// open starts the workload, and returns a function that ends it.
func (s *shop) open() (end func() error) {
	session := connectPostgres(s.t, s.source.url)
	ctx, cancel := context.WithCancel(s.t.Context())
	var workload errgroup.Group
	workload.Go(func() error { return runShop(ctx, session, &dice{Rand: rand.New(rand.NewPCG(1, 1))}) })
	end = func() error {
		cancel()
		return workload.Wait()
	}
	s.t.Cleanup(func() { check(s.t, end()) })
	return end
}

func (s *shop) startJob(args ...string) *process {
	cmd := exec.Command(s.binary, append([]string{"run"}, args...)...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "SOURCE="+s.source.url, "TARGET="+s.replica.url, "MASK_SECRET="+maskSecret,
		"MILLRACE_HOME="+filepath.Join(s.dir, "home"), "MILLRACE_CACHE="+testenv.Cache(), "MILLRACE_CALL_TIMEOUT=30s")
	return start(s.t, cmd)
}

var someRowsWritten = regexp.MustCompile(`(?m)^millrace_rows_written_total\S* [1-9]`)

// killDuringSnapshot slows the job, and kills it once the sink has part of the snapshot.
func (s *shop) killDuringSnapshot() {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(s.t, err)
	check(s.t, free.Close())
	job := s.startJob("slow.yaml", "--metrics", free.Addr().String())
	job.waitUntil(func() string {
		response, err := http.Get(fmt.Sprintf("http://%s/metrics", free.Addr()))
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		if metrics, err := io.ReadAll(response.Body); err != nil || !someRowsWritten.Match(metrics) {
			return "the sink has no rows"
		}
		return ""
	})
	job.kill()
	for _, name := range shopTables {
		if count := s.replica.list("SELECT count(*) FROM %s", name)[0]; count != "0" {
			s.t.Fatalf("an unfinished snapshot left %s rows in %s", count, name)
		}
	}
}

// waitForNewOrder waits until the replica has an order that is placed after the call.
func (s *shop) waitForNewOrder(job *process) {
	latest := s.source.list("SELECT max(id) FROM orders")[0]
	job.waitUntil(func() string {
		if len(s.replica.query("SELECT 1 FROM orders WHERE id > %s", latest)) == 0 {
			return "the replica has no order after " + latest
		}
		return ""
	})
}

// requireWholeTransactions checks what holds between any two transactions of the shop.
// That includes the foreign keys, since MySQL lets a session turn them off.
func (s *shop) requireWholeTransactions() {
	for _, broken := range []string{
		"orders WHERE id NOT IN (SELECT order_id FROM order_lines)",
		"orders WHERE customer NOT IN (SELECT id FROM customers)",
		"order_lines WHERE order_id NOT IN (SELECT id FROM orders)",
		"order_lines WHERE sku NOT IN (SELECT sku FROM products)",
		"addresses WHERE customer NOT IN (SELECT id FROM customers)",
		"customers WHERE home NOT IN (SELECT id FROM addresses)",
		"customers WHERE referrer NOT IN (SELECT id FROM customers)",
	} {
		if count := s.replica.list("SELECT count(*) FROM %s", broken)[0]; count != "0" {
			s.t.Fatalf("after a kill, the replica has %s %s", count, broken)
		}
	}
}

var shopTables = []string{"customers", "addresses", "products", "orders", "order_lines"}

// difference describes how the replica differs from the masked source. It is empty if it does not.
func (s *shop) difference() string {
	for _, name := range shopTables {
		want := s.source.query("SELECT * FROM %s", name)
		if name == "customers" {
			want = mapped(want, maskCustomer)
		}
		got := s.replica.query("SELECT * FROM %s", name)
		if lines := differingLines(mapped(got, commas), mapped(want, commas)); lines != "" {
			return fmt.Sprintf("the replica's %s differ:\n%s", name, lines)
		}
	}
	return ""
}

// maskCustomer does what the guest should.
func maskCustomer(values []string) []string {
	const email, phone = 1, 2
	mac := hmac.New(sha256.New, []byte(maskSecret))
	mac.Write([]byte(values[email]))
	values[email] = fmt.Sprintf("%.12x@example.com", mac.Sum(nil))
	if values[phone] != null {
		values[phone] = "********" + values[phone][8:]
	}
	return values
}

// requireOnlyRealDeletes checks the logs of the replica's delete triggers. The shop never uses an id
// again, so a row that it still has was never deleted.
func (s *shop) requireOnlyRealDeletes() {
	for _, name := range []string{"customers", "orders"} {
		logged := s.replica.list("SELECT row_key FROM %s_deleted", name)
		gone := without(logged, shopTable(name).keysIn(s.source, name))
		if wrong := without(logged, gone); len(wrong) > 0 {
			s.t.Errorf("the replica deleted %d %s that the shop still has, such as %s", len(wrong), name, wrong[0])
		}
	}
	if len(s.replica.query("SELECT 1 FROM customers_deleted")) == 0 {
		s.t.Error("the replica's trigger logged none of the customers who left")
	}
}
