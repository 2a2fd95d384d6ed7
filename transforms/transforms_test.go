package transforms_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/gobuild"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/runtime"
	"github.com/millrace-project/millrace/transforms"
)

func TestModulesAreCurrent(t *testing.T) {
	for _, m := range transforms.Modules() {
		source, err := gobuild.SourceHash(t.Context(), "internal/"+m.Name)
		if err != nil {
			t.Fatal(err)
		}
		if sums, _ := os.ReadFile("wasm/" + m.Name + ".sum"); !strings.Contains(string(sums), source) {
			t.Errorf("module %s is older than its source; run go generate ./transforms", m.Name)
		}
	}
}

func TestModulesHoldWhatIsListed(t *testing.T) {
	rt, err := runtime.New(runtime.Config{CacheDir: testenv.Cache()})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	for _, m := range transforms.Modules() {
		wasm, err := m.Wasm()
		if err != nil {
			t.Fatal(err)
		}
		module, err := rt.Load(t.Context(), m.Name, wasm)
		if err != nil {
			t.Fatal(err)
		}
		d, err := module.Describe(t.Context(), "", runtime.Options{})
		if err != nil {
			t.Fatal(err)
		}
		held := slices.Compact(slices.Sorted(slices.Values(append([]string{d.Name}, d.Transforms...))))
		if module.Hash() != m.Hash() || !slices.Equal(held, m.Transforms) {
			t.Errorf("%s has hash %s and %v; listed are %s and %v", m.Name, module.Hash(), held, m.Hash(), m.Transforms)
		}
	}
}
