package lsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sort"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

// The layouts here are stored, so they never change. A segment's data is its
// entries in the order of their keys, cut into blocks:
//
//	entry: uvarint len(key), uvarint len(value)+1 or 0 for a removed key, key, value
//	index: a Bloom filter of Entries/4+1 words (u64),
//	       where each block ends (u32), where its last key ends (u32), those keys,
//	       and in a segment with checksums each block's CRC-32C (u32)
const (
	// blockBytes lets four blocks share a page of SQLite's. A larger entry has its own.
	blockBytes   = 2020
	segmentBytes = 4 << 20
	keysPerWord  = 4
)

// ErrDamaged reports a segment that is not as it was written.
var ErrDamaged = errors.New("the stored rows are damaged")

// Segment is some entries that never change. It may be shared by goroutines and trees.
type Segment struct {
	// ID is the Medium's to set.
	ID int64 `json:"id"`
	// Opens is set for the first segment of a run. A run's keys rise from each segment to the next.
	Opens   bool   `json:"opens"`
	First   []byte `json:"first"`
	Last    []byte `json:"last"`
	Entries int    `json:"entries"`
	Blocks  int    `json:"blocks"`
	// Size is the bytes of its data.
	Size int `json:"size"`
	// Sum is the checksum of the other fields but ID, and IndexSum that of the index.
	Sum      uint32 `json:"sum,omitzero"`
	IndexSum uint32 `json:"index_sum,omitzero"`

	index atomic.Pointer[index]
}

// index is a segment's, in its parts.
type index struct {
	filter, blockEnds, keyEnds, keys, sums []byte
	// heads has, of each block's last key, the four bytes after the shared ones that start
	// every key of the segment. A search among them misses the cache far less than among the keys.
	heads  []uint32
	shared int
}

func (s *Segment) setIndex(data []byte) error {
	filter, ends := 8*(s.Entries/keysPerWord+1), 4*s.Blocks
	var sums []byte
	if s.hasChecksums() {
		if checksum(data) != s.IndexSum || len(data) < ends {
			return ErrDamaged
		}
		data, sums = data[:len(data)-ends], data[len(data)-ends:]
	}
	if s.Blocks < 1 || filter < 8 || len(data) < filter+2*ends {
		return ErrDamaged
	}
	x := &index{filter: data[:filter], blockEnds: data[filter:][:ends], keyEnds: data[filter+ends:][:ends], keys: data[filter+2*ends:]}
	x.sums = sums
	for b := range s.Blocks {
		if start(x.blockEnds, b) >= start(x.blockEnds, b+1) || start(x.keyEnds, b) > start(x.keyEnds, b+1) {
			return ErrDamaged
		}
	}
	if start(x.blockEnds, s.Blocks) != s.Size || start(x.keyEnds, s.Blocks) != len(x.keys) || !bytes.Equal(x.lastKey(s.Blocks-1), s.Last) {
		return ErrDamaged
	}
	for x.shared < min(len(s.First), len(s.Last)) && s.First[x.shared] == s.Last[x.shared] {
		x.shared++
	}
	x.heads = make([]uint32, s.Blocks)
	for b := range x.heads {
		x.heads[b] = x.head(x.lastKey(b))
	}
	s.index.Store(x)
	return nil
}

func start(ends []byte, i int) int {
	if i == 0 {
		return 0
	}
	return int(binary.LittleEndian.Uint32(ends[4*i-4:]))
}

// Offset returns where a block starts in the segment's data; that of Blocks is
// its Size. A Medium may call it on the segments that it is asked to read or write.
func (s *Segment) Offset(block int) int { return start(s.index.Load().blockEnds, block) }

func (x *index) lastKey(block int) []byte {
	return x.keys[start(x.keyEnds, block):start(x.keyEnds, block+1)]
}

func (x *index) head(key []byte) uint32 {
	var head [4]byte
	copy(head[:], key[min(x.shared, len(key)):])
	return binary.BigEndian.Uint32(head[:])
}

// blockFor returns the first block whose last key is not below a key that the segment spans.
func (x *index) blockFor(key []byte) int {
	head := x.head(key)
	return sort.Search(len(x.heads)-1, func(b int) bool {
		return x.heads[b] > head || x.heads[b] == head && bytes.Compare(x.lastKey(b), key) >= 0
	})
}

// filterBits returns a key's bits. They lie in one word, so a key costs one cache miss.
func filterBits(filter []byte, hash uint64) (word []byte, bits uint64) {
	for shift := 0; shift < 30; shift += 6 {
		bits |= 1 << (hash >> shift & 63)
	}
	return filter[8*(hash>>32*uint64(len(filter)/8)>>32):], bits
}

func (x *index) mayHold(hash uint64) bool {
	word, bits := filterBits(x.filter, hash)
	return binary.LittleEndian.Uint64(word)&bits == bits
}

// cut takes the first entry off data. The value of a removed key is nil.
func cut(data []byte) (key, value, rest []byte, err error) {
	keySize, n := binary.Uvarint(data)
	valueSize, m := binary.Uvarint(data[max(n, 0):])
	if n <= 0 || m <= 0 {
		return nil, nil, nil, ErrDamaged
	}
	if data = data[n+m:]; keySize > uint64(len(data)) || valueSize > uint64(len(data))-keySize+1 {
		return nil, nil, nil, ErrDamaged
	}
	if key, data = data[:keySize], data[keySize:]; valueSize == 0 {
		return key, nil, data, nil
	}
	return key, data[: valueSize-1 : valueSize-1], data[valueSize-1:], nil
}

// search finds a key in a block.
func search(block, key []byte) (value []byte, found bool, err error) {
	for len(block) > 0 {
		var next []byte
		if next, value, block, err = cut(block); err != nil {
			return nil, false, err
		}
		if order := bytes.Compare(next, key); order >= 0 {
			return value, order == 0, nil
		}
	}
	return nil, false, nil
}

// builder writes a run from entries in order.
type builder struct {
	medium Medium
	run    []*Segment
	// The rest is the segment in the making.
	data, first, last []byte
	index             index
	hashes            []uint64
	blockStart        int
}

func (b *builder) add(key, value []byte) error {
	const mostHeader = 4 // of an entry that shares a block
	if len(b.data) > b.blockStart && len(b.data)-b.blockStart+len(key)+len(value)+mostHeader > blockBytes {
		if b.endBlock(); len(b.data) >= segmentBytes {
			if err := b.endSegment(); err != nil {
				return err
			}
		}
	}
	valueSize := uint64(len(value))
	if value != nil {
		valueSize++
	}
	if len(b.data) == 0 {
		b.first = bytes.Clone(key)
	}
	b.data = append(binary.AppendUvarint(binary.AppendUvarint(b.data, uint64(len(key))), valueSize), key...)
	b.last = b.data[len(b.data)-len(key):]
	b.data, b.hashes = append(b.data, value...), append(b.hashes, xxh3.Hash(key))
	return nil
}

func (b *builder) endBlock() {
	if x := &b.index; len(b.data) > b.blockStart {
		x.sums = binary.LittleEndian.AppendUint32(x.sums, checksum(b.data[b.blockStart:]))
		x.keys, b.blockStart = append(x.keys, b.last...), len(b.data)
		x.blockEnds = binary.LittleEndian.AppendUint32(x.blockEnds, uint32(len(b.data)))
		x.keyEnds = binary.LittleEndian.AppendUint32(x.keyEnds, uint32(len(x.keys)))
	}
}

func (b *builder) endSegment() error {
	if b.endBlock(); len(b.data) == 0 {
		return nil
	}
	x := b.index
	s := &Segment{Opens: b.run == nil, First: b.first, Last: bytes.Clone(b.last), Entries: len(b.hashes), Blocks: len(x.blockEnds) / 4, Size: len(b.data)}
	filter := make([]byte, 8*(s.Entries/keysPerWord+1))
	for _, hash := range b.hashes {
		word, bits := filterBits(filter, hash)
		binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)|bits)
	}
	encoded := bytes.Join([][]byte{filter, x.blockEnds, x.keyEnds, x.keys, x.sums}, nil)
	s.IndexSum = checksum(encoded)
	s.Sum = s.descriptionSum()
	if err := s.setIndex(encoded); err != nil {
		return err
	}
	err := b.medium.Write(s, b.data, encoded)
	*b = builder{medium: b.medium, run: append(b.run, s), data: b.data[:0], hashes: b.hashes[:0]}
	return err
}
