package changes

import (
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/text"
)

// maxShownRunes is how much of a key's value an error shows.
const maxShownRunes = 100

// NameKey returns the key of row i for an error, such as `key id = 7`, or "" if the table has none.
func NameKey(t *catalog.Table, b *changelog.Batch, i int) string {
	var terms []string
	for _, c := range t.KeyIndexes() {
		value := string(text.AppendColumnJSON(nil, b.Columns[c], i))
		shown := fmt.Sprintf("%.*s", maxShownRunes, value)
		if shown != value {
			shown += "..."
		}
		terms = append(terms, catalog.QuoteName(t.Columns[c].Name)+" = "+shown)
	}
	if terms == nil {
		return ""
	}
	return "key " + strings.Join(terms, ", ")
}
