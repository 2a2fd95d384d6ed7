package lsm

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

// Checksums form a chain. A segment's Sum covers its description, which has
// IndexSum, and the index has a checksum for each block.

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// hasChecksums is false for a segment that was written in the store's format 1.
func (s *Segment) hasChecksums() bool { return s.Sum != 0 || s.IndexSum != 0 }

func (s *Segment) descriptionSum() uint32 {
	return checksum(fmt.Appendf(nil, "%t %x %x %d %d %d %d", s.Opens, s.First, s.Last, s.Entries, s.Blocks, s.Size, s.IndexSum))
}

// verify checks the data of the blocks from one number up to another, of a segment whose index is loaded.
func (s *Segment) verify(data []byte, from, to int) error {
	base := s.Offset(from)
	if len(data) != s.Offset(to)-base {
		return ErrDamaged
	}
	if !s.hasChecksums() {
		return nil
	}
	sums := s.index.Load().sums
	for b := from; b < to; b++ {
		if checksum(data[s.Offset(b)-base:s.Offset(b+1)-base]) != binary.LittleEndian.Uint32(sums[4*b:]) {
			return ErrDamaged
		}
	}
	return nil
}
