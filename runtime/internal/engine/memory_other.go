//go:build !unix

package engine

// linearMemory is a wazero guest's memory, on Go's heap.
type linearMemory struct {
	buf   []byte
	limit uint64
}

func newLinearMemory(limit uint64) (*linearMemory, error) {
	return &linearMemory{buf: []byte{}, limit: limit}, nil
}

// Reallocate returns nil beyond the limit, which makes memory.grow fail.
func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > m.limit {
		return nil
	}
	if size > uint64(cap(m.buf)) {
		m.buf = append(make([]byte, 0, min(2*size, m.limit)), m.buf...)
	}
	m.buf = m.buf[:size]
	return m.buf
}

// Free does nothing: wazero may call it while guest code runs, or never.
func (*linearMemory) Free() {}

func (m *linearMemory) release() { m.buf = nil }
