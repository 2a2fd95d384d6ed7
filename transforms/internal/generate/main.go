// Generate compiles the modules of built-ins into the folder wasm. Beside each
// it writes the module's hash and its source's, and it skips one that is current.
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/millrace-project/millrace/internal/gobuild"
	"github.com/millrace-project/millrace/transforms"
)

func main() {
	for _, m := range transforms.Modules() {
		if err := generate(context.Background(), m.Name); err != nil {
			log.Fatalf("%s: %v", m.Name, err)
		}
	}
}

func generate(ctx context.Context, name string) error {
	dir, base := filepath.Join("internal", name), filepath.Join("wasm", name)
	source, err := gobuild.SourceHash(ctx, dir)
	if err != nil {
		return err
	}
	if sums, err := os.ReadFile(base + ".sum"); err == nil && bytes.Contains(sums, []byte(source)) {
		return nil
	}
	wasm, err := gobuild.Build(ctx, dir)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return err
	}
	if _, err := w.Write(wasm); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	if err := os.WriteFile(base+".wasm.gz", packed.Bytes(), 0o644); err != nil {
		return err
	}
	return os.WriteFile(base+".sum", fmt.Appendf(nil, "%x module\n%s source\n", sha256.Sum256(wasm), source), 0o644)
}
