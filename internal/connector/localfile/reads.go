package localfile

import "slices"

// ReadsColumn is false for a column that sink_columns leaves out, and that names no partition.
func (k *sink) ReadsColumn(name string) bool {
	written := k.setup.Options.List("sink_columns")
	return len(written) == 0 || slices.Contains(written, name) || slices.Contains(k.setup.Options.List("partition_by"), name)
}
