package json

import (
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/text"
)

// Encoder writes rows as objects, one a line. It is safe for concurrent use.
type Encoder struct {
	// leads has what comes before each column's value.
	leads []string
	end   string
}

// NewEncoder returns an encoder of rows with these column names, each followed by newline.
func NewEncoder(names []string, newline string) *Encoder {
	e := &Encoder{end: "}" + newline}
	lead := "{"
	for _, name := range names {
		e.leads, lead = append(e.leads, lead+string(text.AppendQuoted(nil, name))+":"), ","
	}
	return e
}

// Append appends the rows of a batch.
func (e *Encoder) Append(b []byte, batch *changelog.Batch) []byte {
	for i := range batch.Len {
		for j, v := range batch.Columns {
			b = text.AppendJSON(append(b, e.leads[j]...), v, i)
		}
		b = append(b, e.end...)
	}
	return b
}
