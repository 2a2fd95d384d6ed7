package millrace

import (
	"embed"
	"io/fs"
)

//go:embed LICENSE abi/*.go catalog/*.go guest-sdk/go internal/suggest/*.go internal/text/*.go
//go:embed guest-sdk/rust/Cargo.toml guest-sdk/rust/rustfmt.toml guest-sdk/rust/src guest-sdk/c/*.h
var sdk embed.FS

// SDKSources returns the sources that a guest is built with, at their paths in
// this module. `millrace new` copies them, so that a transform builds offline.
func SDKSources() fs.FS { return sdk }
