package localfile

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

const (
	benchRows    = 100_000
	ordersSchema = `schema: 'id BIGINT, name STRING, email STRING, status STRING, qty BIGINT, price_cents BIGINT,
		country STRING, city STRING, created_at TIMESTAMP, gift BOOLEAN, discount DOUBLE, note STRING'`
)

func orders() string {
	var b strings.Builder
	r := rand.New(rand.NewPCG(1, 1))
	for i := range benchRows {
		fmt.Fprintf(&b, `{"id":%d,"name":"%s %s","email":"user%d@example.com","status":"%s","qty":%d,"price_cents":%d,`+
			`"country":"BR","city":"%s","created_at":"2026-01-%02dT10:%02d:07","gift":%t,"discount":%g,"note":%s}`+"\n",
			i+1, pick(r, "Ada", "Katherine", "Zoë", "美玲"), pick(r, "Lovelace", "Ng", "Müller"), r.IntN(1e6), pick(r, "paid", "shipped", "new"),
			r.IntN(9), r.IntN(1e5), pick(r, "São Paulo", "Pune", "Berlin"), 1+r.IntN(28), r.IntN(60), r.IntN(10) == 0, float64(1+r.IntN(39))/100,
			pick(r, "null", "null", `"leave the parcel at the front desk"`, `"ring twice, ask for \"B\""`, `"gift"`))
	}
	return b.String()
}

// BenchmarkCopy reads, decodes and encodes rows on one goroutine.
func BenchmarkCopy(b *testing.B) {
	j := newJob(b)
	j.batchRows = 4096
	j.put("a.json", orders())
	j.must("path: a.json", "path: a.csv")
	for _, name := range []string{"json", "csv"} {
		for _, schema := range [][2]string{{"declared", ordersSchema}, {"inferred", ""}} {
			b.Run(name+"/"+schema[0], func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					j.must("path: a."+name+", "+schema[1], "path: "+os.DevNull+", single_file: true, file_format_type: "+name)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/benchRows, "ns/row")
			})
		}
	}
}
