package pgcdc

import (
	"strings"
	"testing"

	"github.com/millrace-project/millrace/catalog"
)

func TestALayoutOfTheFirstReleaseResumes(t *testing.T) {
	table, err := catalog.Aliases(nil).ParseSchema("id INT, twice INT")
	if err != nil {
		t.Fatal(err)
	}
	id, twice := column{Num: 1}, column{Num: 2, Formula: &formula{SQL: "id * 2"}}

	leftOut := &layout{Key: []int16{1}, Columns: []column{id}, Last: 2, table: table}
	err = leftOut.resume(&layout{Key: []int16{1}, Columns: []column{id, twice}, table: table})
	if err == nil || !strings.Contains(err.Error(), `left out the generated column "twice"`) || !strings.Contains(err.Error(), "--rebuild") {
		t.Errorf("with a generated column left out: %v", err)
	}

	keyless := &layout{Whole: true, Columns: []column{id}, Last: 1, table: table}
	err = keyless.resume(&layout{Whole: true, Key: []int16{1}, primary: []int16{1}, Columns: []column{id}, table: table})
	if err != nil || keyless.Key != nil || keyless.deferredKey() == nil {
		t.Errorf("with a deferrable key left out: key %v, held by %v, %v", keyless.Key, keyless.deferredKey(), err)
	}
}
