package main

import (
	"fmt"
	"path/filepath"

	"github.com/millrace-project/millrace/runtime"
)

func (b *bench) languages() error {
	for _, guest := range []struct{ language, folder string }{{"Rust", "orders-rust"}, {"C", "orders-c"}} {
		dir, err := filepath.Abs(filepath.Join("examples", guest.folder))
		if err != nil {
			return err
		}
		module := guest.folder + ".wasm"
		if _, err := b.run(b.millrace("build", dir, "-o", module)); err != nil {
			return err
		}
		for _, engine := range runtime.Engines() {
			// On wazero, the target is the Go guest's.
			target := map[string]float64{"wasmtime": 2, "wazero": 10}[engine]
			what := fmt.Sprintf("The %s transform alone, on %s", guest.language, engine)
			if err := b.againstNative(what, engine, module, target); err != nil {
				return err
			}
		}
	}
	return nil
}
