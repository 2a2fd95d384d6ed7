package router_test

import (
	"errors"
	"testing"

	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/testenv"
)

func TestAMappingKeepsItsVersionOfAStoredModule(t *testing.T) {
	s, version := sqliteShop(t), testenv.Versions(t)
	modules := registry.Registry{Home: &store.Home{Dir: s.dir}}
	defer modules.Home.Close()
	add := func(letter string) {
		if _, _, err := modules.Add(t.Context(), s.runner.Config(), "tag", version(letter)); err != nil {
			t.Fatal(err)
		}
	}
	const query = "SELECT v FROM payment WHERE order_id = 1006"
	check := func(drop string) {
		t.Helper()
		s.expect("oltp", query, "oltp", "")
		if got := s.ownAnswer("oltp", query); got[0] != "A" {
			t.Errorf("the source's row went through version %s", got)
		}
		if err := modules.Remove(t.Context(), "tag@1"); !errors.Is(err, registry.ErrConflict) {
			t.Errorf("removing the mapping's version: %v", err)
		}
		s.sql(drop)
	}
	add("A")
	job := s.copy("payment", "tag", "")
	s.sql("CREATE MAPPING FOR payment FROM shop.main.payment (order_id, v AS WASM('tag'))")
	add("B")
	check("DROP MAPPING FOR payment")
	add("A")
	s.sql("CREATE MAPPING FOR payment FROM JOB '" + job + "'")
	add("B")
	check("DROP TABLE payment")
	if err := modules.Remove(t.Context(), "tag"); err != nil {
		t.Error(err)
	}
}
