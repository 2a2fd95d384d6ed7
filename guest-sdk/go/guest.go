// Package guest is the Go SDK for Millrace transforms. A transform is a schema
// function, which says what it reads and produces, and the row function that
// it returns:
//
//	func init() { guest.Register(guest.Transform{Name: "shout", Schema: schema}) }
//
//	func schema(t *guest.Table) (guest.RowFunc, error) {
//		name, loud := t.String("name"), t.AddString("loud")
//		return func(r *guest.Row) error {
//			loud.Set(r, strings.ToUpper(name.Get(r)))
//			return nil
//		}, nil
//	}
//
//	func main() {}
//
// A row's result must depend on that row alone: the host runs several
// instances, replaces them at will, and transforms the old image of an update
// again in order to retract it.
package guest

import (
	"errors"
	"fmt"

	"github.com/millrace-project/millrace/abi"
)

// Transform describes one transform.
type Transform struct {
	// Name picks it from a module that has several. `millrace inspect` shows all three.
	Name, Version, Help string
	// Options are those that a job may give it.
	Options []Declared
	// Types are the type aliases that it uses.
	Types []string
	// Needs are the capabilities that it always needs: abi.Clock, abi.Random.
	Needs []string
	// Schema is called once for each input table. It returns no row function
	// if it only picks, copies or renames columns, or calls Table.EachBatch.
	Schema func(t *Table) (RowFunc, error)
}

// RowFunc transforms one row. It returns nil to keep the row, Drop to drop it,
// or an error, which fails that row alone. A column that it does not set is NULL.
type RowFunc func(r *Row) error

// Drop is what a RowFunc returns to drop its row. See Table.DropsRows.
var Drop = errors.New("the row is dropped") //nolint:staticcheck // a verdict, like fs.SkipDir

var registered []Transform

// Register makes transforms available to the host. Call it from init: a
// module's main function is never run.
func Register(transforms ...Transform) { registered = append(registered, transforms...) }

func (t *Transform) options() []abi.Option {
	options := make([]abi.Option, len(t.Options))
	for i, o := range t.Options {
		options[i] = o.declaration()
	}
	return options
}

// prepare runs the schema function.
func (t *Transform) prepare(request *abi.TableRequest) (*Table, error) {
	if t.Schema == nil {
		return nil, fmt.Errorf("transform %q has no Schema function", t.Name)
	}
	table := newTable(request)
	rowFunc, err := t.Schema(table)
	if table.err != nil { // it came first, and may be the cause of the other
		err = table.err
	}
	if err != nil {
		return nil, err
	}
	return table, table.finish(rowFunc)
}
