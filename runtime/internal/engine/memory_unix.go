//go:build unix

package engine

import "syscall"

// linearMemory is a wazero guest's memory. It is mapped once at its limit, so
// growth copies nothing, and only pages that are touched take room.
type linearMemory struct{ buf []byte }

func newLinearMemory(limit uint64) (*linearMemory, error) {
	if limit == 0 {
		return &linearMemory{buf: []byte{}}, nil
	}
	buf, err := syscall.Mmap(-1, 0, int(limit), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	return &linearMemory{buf: buf[:0]}, nil
}

// Reallocate returns nil beyond the limit, which makes memory.grow fail.
func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > uint64(cap(m.buf)) {
		return nil
	}
	m.buf = m.buf[:size]
	return m.buf
}

// Free does nothing: wazero may call it while guest code runs, or never.
func (*linearMemory) Free() {}

func (m *linearMemory) release() {
	if cap(m.buf) > 0 {
		_ = syscall.Munmap(m.buf[:cap(m.buf)])
	}
	m.buf = nil
}
