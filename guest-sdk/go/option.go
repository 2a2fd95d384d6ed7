package guest

import "github.com/millrace-project/millrace/abi"

// Declared is an Option of any type.
type Declared interface{ declaration() abi.Option }

// Option is one option of a transform. List it in Transform.Options: the host
// then checks it before the schema function runs, and `millrace inspect` shows it.
type Option[T any] struct {
	abi abi.Option
	get func(abi.Map, string) T
}

func option[T any](name, help string, t abi.OptionType, get func(abi.Map, string) T) Option[T] {
	return Option[T]{abi.Option{Name: name, Help: help, Type: t}, get}
}

// StringOption declares an option that is text.
func StringOption(name, help string) Option[string] {
	return option(name, help, abi.StringOption, abi.Map.String)
}

// IntOption declares an option that is an integer.
func IntOption(name, help string) Option[int64] {
	return option(name, help, abi.IntOption, abi.Map.Int)
}

// FloatOption declares an option that is a number.
func FloatOption(name, help string) Option[float64] {
	return option(name, help, abi.FloatOption, abi.Map.Float)
}

// BoolOption declares an option that is true or false.
func BoolOption(name, help string) Option[bool] {
	return option(name, help, abi.BoolOption, abi.Map.Bool)
}

// ListOption declares an option that is a list of strings.
func ListOption(name, help string) Option[[]string] {
	return option(name, help, abi.ListOption, abi.Map.List)
}

// MapOption declares an option that maps strings to strings, in the order written.
func MapOption(name, help string) Option[abi.Map] {
	return option(name, help, abi.MapOption, abi.Map.Map)
}

// AnyOption declares an option of any shape; see abi.Map for what it may hold.
func AnyOption(name, help string) Option[any] { return option(name, help, abi.AnyOption, abi.Map.Get) }

// Default sets the value for a job that gives none.
func (o Option[T]) Default(value T) Option[T] {
	if o.abi.Default = value; o.abi.Type == abi.ListOption {
		items := []any{}
		for _, item := range o.abi.Default.([]string) {
			items = append(items, item)
		}
		o.abi.Default = items
	}
	return o
}

// Required refuses a job that gives no value.
func (o Option[T]) Required() Option[T] { o.abi.Required = true; return o }

// Secret keeps the value out of plans, errors and logs.
func (o Option[T]) Secret() Option[T] { o.abi.Secret = true; return o }

// Choices allows only these strings. A job may use any letter case; Get returns them as spelled here.
func (o Option[T]) Choices(choices ...string) Option[T] { o.abi.Choices = choices; return o }

// Aliases accepts the option under other names too.
func (o Option[T]) Aliases(names ...string) Option[T] { o.abi.Aliases = names; return o }

// Get returns the job's value, or else the default, or else the zero value.
func (o Option[T]) Get(t *Table) T { return o.get(t.request.Options, o.abi.Name) }

// IsSet reports whether the option has a value, from the job or by default.
func (o Option[T]) IsSet(t *Table) bool { return t.request.Options.Get(o.abi.Name) != nil }

func (o Option[T]) declaration() abi.Option { return o.abi }
