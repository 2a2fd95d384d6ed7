package json

import (
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/text"
)

// Encoder writes rows as objects, one a line. It is safe for concurrent use.
type Encoder struct {
	leads []lead
	end   string
}

// lead is what comes before a column's value.
type lead struct {
	text string
	// padded holds the text if it fits, since a copy of fixed size needs no call.
	padded [32]byte
}

// NewEncoder returns an encoder of rows with these column names, each followed by newline.
func NewEncoder(names []string, newline string) *Encoder {
	e := &Encoder{leads: make([]lead, len(names)), end: "}" + newline}
	before := "{"
	for i, name := range names {
		e.leads[i].text, before = before+string(text.AppendQuoted(nil, name))+":", ","
		copy(e.leads[i].padded[:], e.leads[i].text)
	}
	return e
}

// Append appends the rows of a batch.
func (e *Encoder) Append(b []byte, batch *changelog.Batch) []byte {
	for i := range batch.Len {
		for j, v := range batch.Columns {
			if l := &e.leads[j]; len(l.text) <= len(l.padded) && cap(b)-len(b) >= len(l.padded) {
				*(*[32]byte)(b[len(b):cap(b)]) = l.padded
				b = b[:len(b)+len(l.text)]
			} else {
				b = append(b, l.text...)
			}
			if v.Type.Kind == catalog.String && !v.IsNull(i) {
				if plain, ok := format.AppendPlain(append(b, '"'), v.Data, int(v.Offsets[i]), int(v.Offsets[i+1]), '\\'); ok {
					b = append(plain, '"')
					continue
				}
			}
			b = text.AppendJSON(b, v, i)
		}
		b = append(b, e.end...)
	}
	return b
}
