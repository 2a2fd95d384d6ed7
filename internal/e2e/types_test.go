package e2e

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// A columnType is a type of PostgreSQL, with the nearest type of each other database.
type columnType struct {
	postgres, mysql, sqlite string
	form                    form
	// values are SQL expressions. Every target can hold them.
	values []string
	// odd are more values, which only PostgreSQL is sure to hold.
	odd []string
}

func (ct *columnType) in(d dialect) string {
	return map[dialect]string{onPostgres: ct.postgres, onMySQL: ct.mysql, onSQLite: ct.sqlite}[d]
}

// series returns 24 values. That is few enough that rows often take a value that another row has had.
func series(format string, first int) []string {
	values := make([]string, 24)
	for i := range values {
		values[i] = fmt.Sprintf(format, first+i)
	}
	return values
}

func quoted(values ...string) []string {
	return mapped(values, func(value string) string { return "'" + strings.ReplaceAll(value, "'", "''") + "'" })
}

// largeText does not compress, so PostgreSQL stores it out of line, and omits it from updates that leave it alone.
const largeText = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)"

// words has values that differ only in letter case or by an accent.
var words = quoted("a", "A", "b", "B", "e", "é", "E", "ss", "ß", "ann", "Ann", "ANN",
	"o'x", `b\s`, "", "0", "00", "1", "-1", "x y", "😀", "😁")

var (
	intType      = &columnType{postgres: "int", mysql: "int", sqlite: "INT", form: asNumber, values: series("%d", -1)}
	smallintType = &columnType{postgres: "smallint", mysql: "smallint", sqlite: "SMALLINT", form: asNumber,
		values: append(series("%d", 0), "32767", "-32768")}
	bigintType = &columnType{postgres: "bigint", mysql: "bigint", sqlite: "INTEGER", form: asNumber,
		values: append(series("%d", 0), "9007199254740993", "9223372036854775807")}
	wordType     = &columnType{postgres: "varchar(8)", mysql: "varchar(8) COLLATE utf8mb4_bin", sqlite: "VARCHAR(8)", values: words}
	longWordType = &columnType{postgres: "varchar(40)", values: append(quoted("more than eight letters"), words...)}
	textKeyType  = &columnType{postgres: "text", mysql: "varchar(100) COLLATE utf8mb4_bin", sqlite: "TEXT", values: words}
	uuidType     = &columnType{postgres: "uuid", mysql: "char(36)", sqlite: "TEXT",
		values: series("'00000000-0000-4000-8000-%012x'", 0)}
	dayType   = &columnType{postgres: "date", mysql: "date", sqlite: "DATE", form: asTime, values: series("'2024-02-%02d'", 6)}
	priceType = &columnType{postgres: "numeric(6,2)", mysql: "decimal(6,2)", sqlite: "DECIMAL(6,2)", form: asNumber,
		values: series("%d.25", 0)}
	widePriceType = &columnType{postgres: "numeric(12,4)", form: asNumber, values: series("1234%d.0625", 0)}
	stampType     = &columnType{postgres: "timestamp", mysql: "datetime(6)", sqlite: "TIMESTAMP", form: asTime,
		values: series("'2024-02-29 10:00:00.%06d'", 0)}
	tokenType = &columnType{postgres: "bytea", mysql: "varbinary(8)", sqlite: "BLOB", form: asBytes, values: series(`'\x00%02x'`, 0)}
	// levelType has a label that only DDL adds, and that a target made beforehand knows from the start.
	levelType = &columnType{postgres: "level", mysql: "enum('low', 'mid', 'high', 'top', 'middle')", sqlite: "TEXT",
		values: []string{"enum_first(NULL::level)", "(enum_range(NULL::level))[2]", "enum_last(NULL::level)"}}
)

// wider gives what DDL may widen a type to.
var wider = map[*columnType]*columnType{smallintType: intType, intType: bigintType, wordType: longWordType, priceType: widePriceType}

// keyTypes print alike in every database, so that keys can be compared as text.
var keyTypes = []*columnType{intType, intType, bigintType, wordType, textKeyType, uuidType, dayType}

var uniqueTypes = []*columnType{intType, smallintType, bigintType, wordType, textKeyType, uuidType, dayType, priceType, stampType, tokenType}

var plainTypes = []*columnType{
	smallintType, intType, intType, bigintType, wordType, priceType, uuidType, levelType, levelType,
	{postgres: "boolean", mysql: "boolean", sqlite: "BOOLEAN", form: asBoolean, values: []string{"true", "false"}},
	{postgres: "text", mysql: "longtext", sqlite: "TEXT",
		values: quoted("", " ", "NULL", `\N`, "tab\tand\nline", `"q" \ 'q'`, "日本語")},
	{postgres: "text", mysql: "longtext", sqlite: "TEXT", values: []string{"'small'", largeText, largeText + " || '!'"}},
	{postgres: "bytea", mysql: "longblob", sqlite: "BLOB", form: asBytes,
		values: []string{`'\x'`, `'\x00ff5c27'`, "convert_to(" + largeText + ", 'UTF8')"}},
	{postgres: "positive", mysql: "int", sqlite: "INT", form: asNumber, values: series("%d", 1)},
	{postgres: "double precision", mysql: "double", sqlite: "DOUBLE", form: asNumber,
		values: quoted("0", "0.1", "-1e300", "0.30000000000000004"), odd: quoted("NaN", "-Infinity")},
	{postgres: "numeric(30,10)", mysql: "decimal(30,10)", sqlite: "DECIMAL_TEXT(30,10)", form: asNumber,
		values: quoted("0", "-0.0000000001", "12345678901234567890.0123456789"), odd: quoted("NaN")},
	{postgres: "numeric", mysql: "longtext", sqlite: "TEXT", form: asNumber, values: quoted("1.50", "1e50", "-0.000001", "NaN")},
	{postgres: "money", mysql: "longtext", sqlite: "TEXT", values: quoted("0", "1234.56", "-0.01")},
	{postgres: "date", mysql: "date", sqlite: "DATE", form: asTime,
		values: quoted("1000-01-01", "2024-02-29", "9999-12-31"), odd: quoted("infinity", "-infinity", "0044-03-15 BC", "12000-01-01")},
	{postgres: "time", mysql: "time(6)", sqlite: "TIME", form: asTime, values: quoted("00:00", "23:59:59.999999"), odd: quoted("24:00")},
	{postgres: "timestamp", mysql: "datetime(6)", sqlite: "TIMESTAMP", form: asTime,
		values: quoted("1969-12-31 23:59:59.5", "2024-02-29 10:00"), odd: quoted("infinity", "-infinity")},
	{postgres: "timestamptz", mysql: "datetime(6)", sqlite: "TIMESTAMPTZ", form: asTime,
		values: quoted("2024-03-31 02:30+05:45", "2100-01-01 00:00:00.000001Z"), odd: quoted("infinity")},
	{postgres: "interval", mysql: "longtext", sqlite: "TEXT", values: quoted("1 mon -2 days 03:00", "30 days", "1 mon")},
	{postgres: "inet", mysql: "longtext", sqlite: "TEXT", values: quoted("192.0.2.0/24", "2001:db8::/32")},
	{postgres: "int4range", mysql: "longtext", sqlite: "TEXT", values: quoted("empty", "[1,5)", "(,3)")},
	{postgres: "json", mysql: "longtext", sqlite: "TEXT", values: quoted(`{"b": 1,  "a": 1.10, "a": 2}`, "null", `"é"`)},
	{postgres: "jsonb", mysql: "json", sqlite: "TEXT", form: asJSON, values: quoted(`{"a": [1, null], "é": "\""}`, "null", "[]", "7")},
	{postgres: "int[]", mysql: "json", sqlite: "TEXT", form: asArray,
		values: quoted("{}", "{1,NULL,3}"), odd: quoted("{{1,2},{3,4}}", "{{{1}},{{NULL}}}")},
	{postgres: "text[]", mysql: "json", sqlite: "TEXT", form: asArray,
		values: quoted("{}", `{"a,b","NULL",NULL,"\"\\",""}`), odd: quoted("{{a,b},{c,d}}")},
}

// A form says how values of one kind are compared among databases that print them differently.
type form int

const (
	asText form = iota
	asNumber
	asBoolean
	asTime
	asBytes
	asJSON
	asArray
)

// selector returns the expression that reads a column.
func (f form) selector(d dialect, column string) string {
	switch {
	case f == asBytes && d == onPostgres:
		return fmt.Sprintf("upper(encode(%s, 'hex'))", column)
	case f == asBytes:
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN hex(%[1]s) END", column)
	case f == asArray && d == onPostgres:
		return fmt.Sprintf("to_json(%s)::text", column)
	case f == asNumber && d == onSQLite:
		return column // a cast would round a float
	case d == onMySQL:
		return fmt.Sprintf("CAST(%s AS CHAR)", column)
	}
	return fmt.Sprintf("CAST(%s AS TEXT)", column)
}

// canonical spells equal values alike. It leaves alone what it cannot parse, such as NaN.
func (f form) canonical(value string) string {
	if value == null {
		return value
	}
	switch f {
	case asNumber:
		if number, ok := new(big.Rat).SetString(value); ok {
			return number.RatString()
		}
	case asBoolean:
		if truth, err := strconv.ParseBool(value); err == nil {
			return strconv.FormatBool(truth)
		}
	case asTime:
		value = strings.Replace(value, "T", " ", 1)
		value = strings.TrimSuffix(strings.TrimSuffix(value, "Z"), "+00")
		if strings.Contains(value, ".") {
			value = strings.TrimSuffix(strings.TrimRight(value, "0"), ".")
		}
	case asJSON, asArray:
		var parsed any
		if json.Unmarshal([]byte(value), &parsed) == nil {
			return fmt.Sprintf("%#v", parsed)
		}
	}
	return value
}
