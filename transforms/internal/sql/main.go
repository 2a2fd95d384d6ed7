// Sql is the Wasm module that holds the Sql transform, apart so that other jobs do not compile it.
package main

import (
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/transforms/internal/builtin/sql"
)

func init() { guest.Register(sql.Transform) }

func main() {}
