package rewrite

import "github.com/millrace-project/millrace/runtime/internal/wasm"

// maxGap is the longest run of zeros that is written out to join two segments.
const maxGap = 128

// joinData returns the data section with neighbouring segments joined. Go cuts
// its data at every short run of zeros, into tens of thousands of segments, and
// wazero pays for each in every new instance.
func joinData(m *wasm.Module) []byte {
	// Only a module with a data count section can refer to a segment.
	if m.DataCount != nil {
		return m.Data
	}
	var joined []wasm.Segment
	var end int64
	for _, s := range m.Segments {
		switch gap := s.Offset - end; {
		case gap < 0:
			return m.Data
		case gap > maxGap || joined == nil:
			joined = append(joined, wasm.Segment{Offset: s.Offset})
		default:
			last := &joined[len(joined)-1]
			last.Bytes = append(last.Bytes, make([]byte, gap)...)
		}
		last := &joined[len(joined)-1]
		last.Bytes, end = append(last.Bytes, s.Bytes...), s.Offset+int64(len(s.Bytes))
	}
	return vector(joined, func(a *asm, s wasm.Segment) { a.raw(0).i32(int32(s.Offset)).end().sized(s.Bytes) })
}
