package wasi

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

func call(s *Shim, name string, mem []byte, args ...uint64) errno {
	e, _ := s.Call(Funcs[slices.IndexFunc(Funcs, func(f *Func) bool { return f.Name == name })], mem, args)
	return errno(e)
}

func TestRequestsAreBounded(t *testing.T) {
	var log bytes.Buffer
	s, mem := New(&log, 0), make([]byte, 2*maxRequestBytes)
	end := uint64(len(mem))
	binary.LittleEndian.PutUint32(mem[4:], uint32(end))
	for _, c := range []struct {
		name string
		args []uint64
		want errno
	}{
		{"fd_write", []uint64{3, 0, 1, 8}, badDescriptor},
		{"fd_write", []uint64{1, end - 4, 1, 8}, badAddress},
		{"fd_write", []uint64{1, 0, 1<<32 - 1, 8}, success},
		{"random_get", []uint64{0, end}, invalid},
		{"random_get", []uint64{1<<32 - 1, 2}, badAddress},
		{"clock_time_get", []uint64{0, 0, end - 7}, badAddress},
		{"poll_oneoff", []uint64{0, 0, maxListEntries + 1, 0}, invalid},
		{"fd_prestat_get", []uint64{3, 0}, badDescriptor},
	} {
		if got := call(s, c.name, mem, c.args...); got != c.want {
			t.Errorf("%s%v gave errno %d, want %d", c.name, c.args, got, c.want)
		}
	}
	if log.Len() != maxRequestBytes {
		t.Errorf("one write logged %d bytes", log.Len())
	}
}

func TestSameCallsGiveTheSameMemory(t *testing.T) {
	run := func() []byte {
		s, mem, rng := New(&bytes.Buffer{}, 0), make([]byte, 256), rand.New(rand.NewPCG(1, 1))
		for range 100_000 {
			f := Funcs[rng.IntN(len(Funcs))]
			args := make([]uint64, len(f.Type.Params))
			for i := range args {
				args[i] = rng.Uint64() >> []int{0, 32, 55, 57, 62}[rng.IntN(5)]
			}
			_, _ = s.Call(f, mem, args)
		}
		return mem
	}
	if first := run(); !bytes.Equal(first, run()) || bytes.Equal(first, make([]byte, 256)) {
		t.Error("the shim is not deterministic, or wrote nothing")
	}
}

func TestLongestSleepDoesNotTurnTheClocksBack(t *testing.T) {
	s, mem := New(&bytes.Buffer{}, 0), make([]byte, 128)
	binary.LittleEndian.PutUint64(mem[24:], 1<<64-1)
	call(s, "poll_oneoff", mem, 0, 64, 1, 96)
	if wall, steady := s.now(wallClock), s.now(1); wall != virtualDate+maxSleep || steady != maxSleep+virtualStep {
		t.Errorf("the clocks show %d and %d", wall, steady)
	}
}
