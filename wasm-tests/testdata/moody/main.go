// Moody does what each row tells it to, and otherwise sorts the row's words.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

func init() { guest.Register(guest.Transform{Name: "moody", Schema: schema}) }

func schema(t *guest.Table) (guest.RowFunc, error) {
	in, out := t.String("s"), t.AddString("out")
	return func(r *guest.Row) error {
		if in.Get(r) == "refuse" {
			return errors.New("not with swordfish")
		}
		out.Set(r, obey(in.Get(r)))
		return nil
	}, nil
}

var hoard [][]byte

func obey(s string) string {
	switch s {
	case "panic":
		fmt.Println("about to fail")
		panic("no swordfish\ntoday")
	case "index":
		return s[:len(s)+len(hoard)+1]
	case "exit":
		os.Exit(3)
	case "hoard":
		for {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "recurse":
		return fmt.Sprint(descend(1 << 30))
	case "flood":
		fmt.Println(strings.Repeat("noise\n", 100_000))
		panic("after the flood")
	case "log":
		fmt.Println("hello, swordfish\x1b[2J")
	case "sleep":
		time.Sleep(time.Hour)
	case "resume":
		// Stack growth, goroutines and the collector all resume functions midway.
		results := make(chan int)
		for i := range 10 {
			go func() {
				runtime.GC()
				results <- descend(100 * i)
			}()
		}
		sum := 0
		for range 10 {
			sum += <-results
		}
		return fmt.Sprint(sum)
	}
	words := strings.Split(s, " ")
	slices.Sort(words)
	return strings.Join(words, " ")
}

func descend(n int) int {
	if n == 0 {
		return 0
	}
	return 1 + descend(n-1)
}

func main() {}
