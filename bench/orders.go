package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"time"
)

const ordersSchema = "id BIGINT, name STRING, email STRING, status STRING, qty BIGINT, price_cents BIGINT, " +
	"country STRING, city STRING, created_at TIMESTAMP, gift BOOLEAN, discount DOUBLE, note STRING"

type order struct {
	ID         int64   `json:"id"`
	Name       string  `json:"name"`
	Email      string  `json:"email"`
	Status     string  `json:"status"`
	Qty        int64   `json:"qty"`
	PriceCents int64   `json:"price_cents"`
	Country    string  `json:"country"`
	City       string  `json:"city"`
	CreatedAt  string  `json:"created_at"`
	Gift       bool    `json:"gift"`
	Discount   float64 `json:"discount"`
	Note       *string `json:"note"`
}

var (
	firstNames = []string{"Ada", "Grace", "Katherine", "Linus", "Margaret", "Bo", "Zoë", "José", "美玲"}
	lastNames  = []string{"Lovelace", "Hopper", "Johnson", "Ng", "Hamilton", "Müller", "O'Neil"}
	statuses   = []string{"paid", "paid", "paid", "paid", "shipped", "shipped", "shipped", "new", "new", "cancelled"}
	places     = [][2]string{{"DE", "Berlin"}, {"US", "Austin"}, {"BR", "São Paulo"}, {"IN", "Pune"}, {"JP", "Osaka"}}
	notes      = []*string{nil, nil, new("leave the parcel at the front desk"), new(`ring twice, ask for "B"`), new("gift")}
)

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

var firstOrder = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func newOrder(rng *rand.Rand, id int64) order {
	place := pick(rng, places)
	return order{
		ID:         id,
		Name:       pick(rng, firstNames) + " " + pick(rng, lastNames),
		Email:      fmt.Sprintf("user%d@example.com", rng.IntN(1e6)),
		Status:     pick(rng, statuses),
		Qty:        1 + rng.Int64N(9),
		PriceCents: 100 + rng.Int64N(99_900),
		Country:    place[0],
		City:       place[1],
		CreatedAt:  firstOrder.Add(time.Duration(7*(id-1)) * time.Second).Format("2006-01-02T15:04:05"),
		Gift:       rng.Float64() < 0.1,
		Discount:   float64(1+rng.IntN(39)) / 100,
		Note:       pick(rng, notes),
	}
}

// orders returns the same n orders every time.
func orders(n int) iter.Seq[order] {
	return func(yield func(order) bool) {
		rng := rand.New(rand.NewPCG(1, 1))
		for i := range int64(n) {
			if !yield(newOrder(rng, i+1)) {
				return
			}
		}
	}
}

// writeLines writes values as JSON Lines.
func writeLines[T any](path string, values iter.Seq[T]) (err error) {
	fault := writeFile(path, func(w io.Writer) {
		encoder := json.NewEncoder(w)
		for v := range values {
			if err = encoder.Encode(v); err != nil {
				break
			}
		}
	})
	return errors.Join(err, fault)
}

func writeFile(path string, write func(io.Writer)) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 1<<20)
	write(w)
	// Syncing keeps the write-back of the input out of the timed runs.
	return errors.Join(w.Flush(), f.Sync(), f.Close())
}
