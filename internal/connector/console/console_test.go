package console

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/pipeline"
)

// run writes the same two rows to each of two tables.
func run(ctx context.Context, t *testing.T, given abi.Map) (string, error) {
	t.Helper()
	users, err := catalog.Aliases(nil).ParseSchema("id INT, name STRING")
	if err != nil {
		t.Fatal(err)
	}
	other := users.Clone()
	users.ID, other.ID = catalog.ID{Database: "shop", Name: "users"}, catalog.ID{Name: "a\nb"}
	b := changelog.NewBatch(users, 0)
	options, err := abi.CheckOptions(Sink.Options, given, nil)
	if err := errors.Join(err, b.AppendRow(abi.UpdateBefore, 1, nil), b.AppendRow(abi.UpdateAfter, 1, "Zoë\x1b[2J")); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	s, err := Sink.Plan(ctx, &pipeline.Setup{Options: options, Stdout: &out}, []changelog.Stream{{Table: users}, {Table: other}})
	if err == nil {
		err = errors.Join(s.Open(ctx), s.Write(ctx, 0, b), s.Write(ctx, 1, b), s.Flush(ctx), s.Commit(ctx), s.Close())
	}
	return out.String(), err
}

func TestLines(t *testing.T) {
	want := `  1  shop.users  -U  1, NULL
  2  shop.users  +U  1, Zoë\x1b[2J
  3  a\nb  -U  1, NULL
  4  a\nb  +U  1, Zoë\x1b[2J
`
	if got, err := run(t.Context(), t, nil); got != want || err != nil {
		t.Errorf("got %v\n%swant\n%s", err, got, want)
	}
	if got, err := run(t.Context(), t, abi.Map{{Key: "log.print.data", Value: false}}); got != "" || err != nil {
		t.Errorf("with printing off, got %q, %v", got, err)
	}
}

func TestDelay(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := run(ctx, t, abi.Map{{Key: "log.print.delay.ms", Value: "3600000"}}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gave %v", err)
	}
	if _, err := run(ctx, t, abi.Map{{Key: "log.print.delay.ms", Value: "-1"}}); err == nil || !strings.Contains(err.Error(), "from 0") {
		t.Errorf("a negative delay gave %v", err)
	}
}
