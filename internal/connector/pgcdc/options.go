package pgcdc

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
)

// debeziumTuning are the Debezium properties that change no row, whatever their value.
var debeziumTuning = []string{
	"name", "connector.class", "tasks.max", "database.tcpKeepAlive", "database.query.timeout.ms",
	"max.batch.size", "max.queue.size", "max.queue.size.in.bytes", "poll.interval.ms", "query.fetch.size",
	"snapshot.fetch.size", "snapshot.max.threads", "snapshot.delay.ms", "snapshot.lock.timeout.ms", "snapshot.locking.mode",
	"streaming.delay.ms", "incremental.snapshot.chunk.size", "schema.refresh.mode", "status.update.interval.ms", "xmin.fetch.interval.ms",
	"heartbeat.interval.ms", "heartbeat.topics.prefix", "topic.heartbeat.prefix", "topic.cache.size", "custom.metric.tags",
	"slot.max.retries", "slot.retry.delay.ms", "errors.max.retries", "retriable.restart.connector.wait.ms",
	"connect.timeout.ms", "offset.flush.interval.ms", "offset.flush.timeout.ms",
	// These name Debezium's topics, and keep alive a slot that the job advances by itself.
	"topic.prefix", "database.server.name", "heartbeat.action.query",
}

// debeziumRule is for a property that changes results.
type debeziumRule struct {
	// obeyed are the values that describe what the source does.
	obeyed []string
	// instead says how else to get its effect.
	instead string
}

// debeziumRules are by the property's name, or by the start of it if that ends in a dot.
func debeziumRules(o abi.Map) map[string]debeziumRule {
	const transform = "use a transform"
	snapshotModes := []string{"never", "no_data"}
	if o.String("startup.mode") == "initial" {
		snapshotModes = []string{"initial"}
	}
	publicationMode := "filtered"
	if o.String("publication.name") != "" {
		publicationMode = "disabled"
	}
	return map[string]debeziumRule{
		"plugin.name":                            {obeyed: []string{"pgoutput"}},
		"snapshot.mode":                          {snapshotModes, "set the source's startup.mode"},
		"slot.name":                              {[]string{o.String("slot.name")}, "set the source's slot.name"},
		"publication.name":                       {[]string{o.String("publication.name")}, "set the source's publication.name"},
		"publication.autocreate.mode":            {[]string{publicationMode}, "set the source's publication.name, or leave that out"},
		"slot.drop.on.stop":                      {[]string{"false"}, "use `millrace job reset --drop-slot`"},
		"flush.lsn.source":                       {obeyed: []string{"true"}},
		"skipped.operations":                     {[]string{"none"}, transform},
		"truncate.handling.mode":                 {obeyed: []string{"include"}},
		"tombstones.on.delete":                   {obeyed: []string{"false"}},
		"provide.transaction.metadata":           {obeyed: []string{"false"}},
		"include.schema.changes":                 {obeyed: []string{"true"}},
		"include.unknown.datatypes":              {obeyed: []string{"true"}},
		"decimal.handling.mode":                  {[]string{"precise"}, transform},
		"binary.handling.mode":                   {[]string{"bytes"}, transform},
		"time.precision.mode":                    {[]string{"adaptive", "adaptive_time_microseconds"}, transform},
		"schema.name.adjustment.mode":            {obeyed: []string{"none"}},
		"field.name.adjustment.mode":             {[]string{"none"}, transform},
		"event.processing.failure.handling.mode": {[]string{"fail"}, "set env.on_error"},
		"message.key.columns":                    {instead: "set primaryKeys in table-names-config"},
		"column.":                                {instead: transform},
		"table.":                                 {instead: "list the tables in table-names"},
		"schema.include.list":                    {instead: "list the tables in table-names"},
		"schema.exclude.list":                    {instead: "list the tables in table-names"},
		"database.":                              {instead: "put it in the url"},
	}
}

// checkOptions refuses what SeaTunnel or Debezium would obey, and this source would not.
func checkOptions(o abi.Map) error {
	var faults []error
	if format := o.Get("format"); format != nil && !strings.EqualFold(fmt.Sprint(format), "default") {
		faults = append(faults, fmt.Errorf("format %v is not supported; leave it out, and give the sink the format debezium_json", format))
	}
	if properties := o.Get("debezium"); properties != nil {
		if _, ok := properties.(abi.Map); !ok {
			return errors.New("debezium must be a map of properties")
		}
		faults = append(faults, checkDebezium("", o.Map("debezium"), debeziumRules(o)))
	}
	return errors.Join(faults...)
}

// checkDebezium names no value, since one may be a password. A dotted key can arrive as nested maps.
func checkDebezium(prefix string, properties abi.Map, rules map[string]debeziumRule) error {
	var faults []error
	for _, e := range properties {
		name := prefix + e.Key
		if nested, ok := e.Value.(abi.Map); ok {
			faults = append(faults, checkDebezium(name+".", nested, rules))
			continue
		}
		rule, known := rules[name]
		if !known {
			family, _, _ := strings.Cut(name, ".")
			rule = rules[family+"."]
		}
		obeyed := slices.ContainsFunc(rule.obeyed, func(value string) bool { return strings.EqualFold(value, fmt.Sprint(e.Value)) })
		if obeyed || slices.Contains(debeziumTuning, name) {
			continue
		}
		advice := "leave it out"
		if rule.instead != "" {
			advice += ", and " + rule.instead
		}
		faults = append(faults, fmt.Errorf("debezium: the source cannot obey %q as it is set; %s", name, advice))
	}
	return errors.Join(faults...)
}
