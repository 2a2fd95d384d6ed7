// Chance reads the clock or randomness in the way that a row names, and asks for neither.
package main

import (
	cryptorand "crypto/rand"
	"fmt"
	"hash/maphash"
	"log"
	"log/slog"
	oldrand "math/rand"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"
	_ "time/tzdata"

	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var early = guest.StringOption("early", "what to read as the table is planned")

func init() {
	guest.Register(guest.Transform{Name: "chance", Options: []guest.Declared{early}, Schema: schema})
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	in, out := t.String("s"), t.AddString("out")
	planned := read(early.Get(t))
	return func(r *guest.Row) error {
		value := planned
		if value == nil {
			value = read(in.Get(r))
		}
		out.Set(r, fmt.Sprint(value))
		return nil
	}, nil
}

var (
	now  = time.Now
	kept maphash.Seed
)

func read(what string) any {
	switch what {
	case "time.Now":
		return time.Now().Unix()
	case "time.Now as a value":
		return now().Unix()
	case "time.Since":
		return int64(time.Since(time.Unix(0, 0)).Seconds())
	case "crypto/rand":
		return cryptorand.Text()
	case "math/rand":
		return oldrand.Int63()
	case "math/rand/v2":
		return rand.Uint64()
	case "maphash.MakeSeed":
		return maphash.String(maphash.MakeSeed(), what)
	case "maphash.MakeSeed, kept":
		seed := maphash.MakeSeed()
		runtime.Gosched()
		kept = seed
		return maphash.String(seed, what) + maphash.String(kept, "")
	case "maphash.Hash":
		return new(maphash.Hash).Sum64()
	case "neither":
		return neither(what)
	}
	return nil
}

// neither does what makes Go's own libraries read the clock or randomness.
func neither(word string) string {
	log.Print("a line")
	slog.Info("a record")
	runtime.GC()
	time.Sleep(time.Second)
	counts := map[string]int{}
	counts[word]++
	var shared sync.Map
	shared.Store(word, 1)
	zone, _ := time.LoadLocation("Asia/Tokyo")
	return fmt.Sprint(len(counts), time.Unix(0, 0).In(zone).Hour(), rand.New(rand.NewPCG(1, 2)).IntN(1))
}

func main() {}
