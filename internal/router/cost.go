package router

import (
	"time"

	"github.com/millrace-project/millrace/internal/store"
)

// Costs are in milliseconds. The constants were fitted to the routing benchmark.
const (
	// A scan pays for each partition's file, and for the share of the bytes that its columns hold.
	partitionCost = 0.25
	scanRowCost   = 0.00003
	scanByteCost  = 0.000002
	// keyCost is a lookup by the table's own primary key.
	keyCost = 0.008

	// sessionCost is the least that a database server charges for a connection
	// and its catalog, and fileCost the same for an SQLite file.
	sessionCost = 3
	fileCost    = 0.1
	// Beyond the measured round trips, the source pays for each key that it looks up and each row that it sends.
	probeCost = 0.004
	fetchCost = 0.002
	// guestCost is starting one transform in the sandbox.
	guestCost = 15
)

func scanCost(e store.Estimate, scan store.Scan, width int) float64 {
	if scan.Keys != nil {
		return keyCost * float64(scan.Keys.Len)
	}
	share := float64(len(scan.Columns)) / float64(width)
	return partitionCost*float64(e.Partitions) + scanRowCost*float64(e.Rows) + scanByteCost*share*float64(e.Bytes)
}

func lookupCost(l *lookup, latency time.Duration) float64 {
	return float64(l.trips())*latency.Seconds()*1000 + probeCost*float64(l.keys()) + fetchCost*l.rows
}
