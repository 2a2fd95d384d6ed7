package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace-project/millrace/internal/executor"
)

func TestStateOpensAtEitherOfItsLastTwoVersions(t *testing.T) {
	ledger := Ledger{&Home{Dir: t.TempDir()}}
	defer ledger.Home.Close()
	release, err := ledger.Claim(t.Context(), "job")
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if _, err := ledger.Claim(t.Context(), "job"); err == nil || !ledger.IsClaimed("job") {
		t.Error("one job was claimed twice")
	}
	const keys = 3000 // of 8 KiB, so that they are written out before the commit
	use := func(version int64, has, writes byte, commit int64) {
		t.Helper()
		s, err := ledger.OpenState(t.Context(), "job", "lineage", version)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		check := func(s executor.State, want byte) {
			for i := range keys {
				if value, err := s.Get(fmt.Append(nil, "k", i)); err != nil || (value == nil) != (want == 0) || value != nil && value[0] != want {
					t.Fatalf("version %d, key %d: %.1q, %v; want %q", version, i, value, err, want)
				}
			}
		}
		check(s, has)
		for i := range 2 * keys {
			if err := s.Put(fmt.Append(nil, "k", i%keys), bytes.Repeat([]byte{writes}, 8<<10)); err != nil {
				t.Fatal(err)
			}
		}
		if check(s, writes); commit != 0 {
			if err := s.Commit(commit); err != nil {
				t.Fatal(err)
			}
		}
	}
	use(0, 0, 'a', 10)
	use(10, 'a', 'b', 20)
	use(10, 'a', 'c', 15) // the sinks never committed 20
	use(15, 'c', 'd', 0)  // a crash before the commit
	use(15, 'c', 'e', 30)
	if _, err := ledger.OpenState(t.Context(), "job", "lineage", 10); err == nil {
		t.Error("a version that is gone was opened")
	}
}

func TestDamagedStateGivesNoWrongValue(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	s := newState(path)
	check(t, errors.Join(s.Put([]byte("key"), []byte("account-0050")), s.Commit(1), s.Close()))
	for _, file := range []string{path, path + "-1"} {
		intact, err := os.ReadFile(file)
		check(t, err)
		for i := range intact {
			flipped := bytes.Clone(intact)
			flipped[i] ^= 1
			for _, damaged := range [][]byte{flipped, intact[:i]} {
				dir := t.TempDir()
				check(t, os.CopyFS(dir, os.DirFS(filepath.Dir(path))))
				check(t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), damaged, 0o600))
				s := newState(filepath.Join(dir, "state"))
				var value []byte
				err := s.openAt(1)
				if err == nil {
					value, err = s.Get([]byte("key"))
				}
				check(t, s.Close())
				if err != nil {
					wantError(t, err, "--rebuild")
				} else if string(value) != "account-0050" {
					t.Fatalf("%q gave %q", damaged, value)
				}
			}
		}
	}
}
