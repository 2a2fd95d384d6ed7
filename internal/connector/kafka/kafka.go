// Package kafka reads and writes Kafka topics. A job that may scale out keeps its
// position in a consumer group, whose members share the partitions. Any other keeps
// it in its sinks, and holds the group alone. docs/kafka.md describes the behaviour.
package kafka

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/pipeline"
)

const (
	jsonFormat = "json"
	textFormat = "text"

	groupOffsets    = "group_offsets"
	earliest        = "earliest"
	latest          = "latest"
	timestamp       = "timestamp"
	specificOffsets = "specific_offsets"

	exactlyOnce = "EXACTLY_ONCE"
	// orRepeat ends each error that only transactions can cause.
	orRepeat = "to do without transactions, and have a crash repeat some messages, set the sink's semantics: AT_LEAST_ONCE"
)

var commonOptions = []abi.Option{
	{Name: "bootstrap.servers", Type: abi.ListOption, Required: true, Help: "the brokers to ask first, as host:port"},
	{Name: "kafka.config", Type: abi.AnyOption, Secret: true, Help: "client settings under their Java names, such as security.protocol"},
	{Name: "format", Type: abi.StringOption, Default: jsonFormat, Help: "what a message holds",
		Choices: []string{jsonFormat, textFormat, string(cdc.Debezium), string(cdc.Canal), string(cdc.Maxwell), string(cdc.OGG)}},
	{Name: "field_delimiter", Type: abi.StringOption, Help: "what separates the fields of the text format; by default a comma"},
	{Name: "dead_letter_topic", Type: abi.StringOption, Help: "a topic for the messages that fail at any stage of the job"},
}

// Source reads topics.
var Source = pipeline.SourcePlugin{
	Name: "Kafka",
	Help: "Reads the committed messages of Kafka topics",
	Options: slices.Concat([]abi.Option{
		{Name: "topic", Type: abi.AnyOption, Required: true, Help: "a topic, or a list of them"},
		{Name: "pattern", Type: abi.BoolOption, Help: "whether topic is a regular expression for whole names"},
		{Name: "schema", Type: abi.AnyOption, Help: "the columns; by default they come from the oldest messages"},
		{Name: "primary_keys", Type: abi.ListOption, Help: "the columns of the primary key"},
		{Name: "changelog", Type: abi.StringOption, Choices: []string{string(abi.Append), string(abi.Upsert), string(abi.Retract)},
			Help: "the input's mode; with upsert, a message replaces its key's row and a tombstone deletes it"},
		{Name: "whole_images", Type: abi.BoolOption, Help: "whether each CDC message has its whole old and new row, so that no state is kept"},
		{Name: "infer_bytes", Type: abi.StringOption, Default: "4MiB", Help: "how much input the tables are inferred from: a size, or all"},
		{Name: "consumer.group", Type: abi.StringOption, Help: "the consumer group; by default it is named after the job"},
		{Name: "start_mode", Type: abi.StringOption, Default: groupOffsets, Aliases: []string{"start.mode"},
			Choices: []string{groupOffsets, earliest, latest, timestamp, specificOffsets}, Help: "where a job with no saved position starts"},
		{Name: "start_mode.timestamp", Type: abi.IntOption, Help: "the time to start at, in milliseconds since 1970"},
		{Name: "start_mode.offsets", Type: abi.AnyOption, Help: "the offsets to start at, such as {orders-0: 70}"},
		{Name: "commit_on_checkpoint", Type: abi.BoolOption, Default: true, Help: "whether the group is told of each commit"},
		{Name: "format_error_handle_way", Type: abi.StringOption, Choices: []string{"fail", "skip"},
			Help: "skip passes over messages that cannot be read, whatever the job's error policy"},
		{Name: "partition-discovery.interval-millis", Type: abi.IntOption, Default: 3000, Help: "how often to look for new topics and partitions"},
		{Name: "debezium_record_include_schema", Type: abi.BoolOption, Help: "not needed, since each message shows it"},
	}, commonOptions, cdc.ReadOptions),
	Open: openSource,
}

// Sink writes topics.
var Sink = pipeline.SinkPlugin{
	Name: "Kafka",
	Help: "Writes Kafka topics, by default exactly once",
	Options: slices.Concat([]abi.Option{
		{Name: "topic", Type: abi.StringOption, Required: true, Help: "the topic; it may hold ${table_name}, or ${column} for a column's value"},
		{Name: "partition_key_fields", Type: abi.ListOption,
			Help: "the columns of a message's key; by default the primary key, or the key it was read with"},
		{Name: "partition", Type: abi.IntOption, Help: "one partition for every message"},
		{Name: "changelog", Type: abi.StringOption, Choices: []string{string(abi.Upsert), string(abi.Retract)},
			Help: "how json holds updates: as new rows and tombstones, the default with a key, or with a _change_type"},
		{Name: "tombstones", Type: abi.BoolOption, Help: "whether a tombstone follows each CDC delete; by default only Debezium's"},
		{Name: "semantics", Type: abi.StringOption, Default: exactlyOnce, Choices: []string{"NON", "AT_LEAST_ONCE", exactlyOnce},
			Help: "EXACTLY_ONCE commits the output and the job's position in one transaction"},
		{Name: "transaction_prefix", Type: abi.StringOption, Help: "how transactional ids begin"},
	}, commonOptions, cdc.WriteOptions),
	Plan:  planSink,
	Saved: saved,
}

// links is how the Kafka plugins of one plan find each other.
type links struct {
	sources []*source
	sinks   []*sink
	// letters is nil if the job has no dead-letter topic.
	letters *letters
	// checkpoints has what each sink was found to hold, by its label.
	checkpoints map[string]lastCheckpoint
}

func linksOf(s *pipeline.Setup) *links {
	const key = "Kafka"
	l, ok := s.Shared[key].(*links)
	if !ok {
		l = &links{checkpoints: map[string]lastCheckpoint{}}
		s.Shared[key] = l
	}
	return l
}

var (
	notInName  = regexp.MustCompile(`[^a-zA-Z0-9._-]+`)
	legalTopic = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
)

// nameOf returns a name for a plugin of a job, which suits a group or a topic and no other job has.
func nameOf(s *pipeline.Setup) string {
	name := notInName.ReplaceAllString(filepath.Base(s.Job), "-")
	if name = name[:min(len(name), 100)]; name != s.Job {
		name += fmt.Sprintf("-%.4x", sha256.Sum256([]byte(s.Job)))
	}
	if _, number, ok := strings.Cut(s.Label, "#"); ok {
		name += "--" + number
	}
	return "millrace-" + name
}

func checkTopic(name string) error {
	if !legalTopic.MatchString(name) || name == "." || name == ".." {
		return fmt.Errorf("%.260q cannot name a topic, which takes up to 249 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

func isCDC(o abi.Map) bool { return slices.Contains(cdc.Formats, cdc.Format(o.String("format"))) }

// checkFormat refuses the options that the format has no use for.
func checkFormat(s *pipeline.Setup) error {
	var names []string
	format := s.Options.String("format")
	if format != textFormat {
		names = append(names, "field_delimiter")
	}
	if !isCDC(s.Options) {
		names = append(names, "table_pattern", "whole_images", "tombstones")
	}
	if cdc.Format(format) != cdc.Debezium {
		names = append(names, "decimal_encoding", "unavailable_value_placeholder", "schema_include")
	}
	return plugin.Refuse(s, "the "+format+" format", names...)
}

func delimiter(o abi.Map) string {
	if d := o.String("field_delimiter"); d != "" {
		return strings.NewReplacer(`\t`, "\t", `\001`, "\x01", `\u0001`, "\x01").Replace(d)
	}
	return ","
}

// flatten returns a map's scalars by their dotted paths, since a job file may nest a key at its dots.
func flatten(value any, path string, into map[string]string) error {
	m, isMap := value.(abi.Map)
	text, isScalar := abi.Text(value)
	switch {
	case isScalar && path != "":
		into[path] = text
	case !isMap && path != "":
		return fmt.Errorf("%q must be a single value", path)
	case !isMap && value != nil:
		return errors.New("it must be a map, such as {a: b}")
	}
	for _, e := range m {
		if e.Value == nil || notInName.MatchString(e.Key) { // it may be a piece of a password, so it is not shown
			return errors.New("an entry is not a name with a value; put a space after each colon, and quotes round a value that is empty or holds a comma")
		}
		if err := flatten(e.Value, strings.TrimPrefix(path+"."+e.Key, "."), into); err != nil {
			return err
		}
	}
	return nil
}
