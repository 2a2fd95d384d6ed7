package localfile

import (
	"slices"

	"github.com/millrace-project/millrace/internal/format/parquet"
	"github.com/millrace-project/millrace/pipeline"
)

var _ pipeline.OpaqueTaker = (*sink)(nil)

// TakesOpaque implements pipeline.OpaqueTaker. Parquet holds infinite and far dates, but a folder's name does not.
func (k *sink) TakesOpaque(stream, column int) bool {
	t := k.targets[stream]
	if f, ok := t.(*folder); ok && slices.Contains(f.partition, column) {
		return false
	}
	st := t.present()
	i := slices.Index(st.columns, column)
	return i < 0 || st.format == parquetFormat && parquet.TakesOpaque(st.stream.Table.Columns[i].Type)
}
