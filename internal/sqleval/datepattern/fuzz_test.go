package datepattern

import (
	"strings"
	"testing"
	"time"
)

// FuzzPattern reads any text by any pattern. Fields of fixed width must also write
// what Go's layouts write, and read it back.
func FuzzPattern(f *testing.F) {
	f.Add("yyyy-MM-dd HH:mm:ss.SSS", "2024-02-29 10:00:00.500", int64(1709200800))
	f.Add("EEE, d MMM yy[ h:mm a][XXX]", "Thu, 29 Feb 24 3:04 PM+05:30", int64(-1))
	f.Add("yyyyDDD'T''x'kk", "2024366T'x24", int64(0))
	f.Add("EEEE MMMM dd yyyy hh:mm a", "", int64(1e9))
	layouts := map[string]string{"yyyy": "2006", "MM": "01", "MMM": "Jan", "MMMM": "January", "dd": "02", "DDD": "002",
		"EEE": "Mon", "EEEE": "Monday", "HH": "15", "hh": "03", "a": "PM", "mm": "04", "ss": "05", "-": "-", ":": ":", " ": " "}
	all := Parts{HasDate: true, HasClock: true, HasZone: true}
	f.Fuzz(func(t *testing.T, pattern, s string, seconds int64) {
		p, err := Compile(pattern)
		if err != nil {
			return
		}
		if got, _, err := p.Parse(s); err == nil && (got.Year() < 0 || got.Year() > 10000) {
			t.Fatalf("%q by %q is %v", s, pattern, got)
		}
		if p.Respelled {
			return
		}
		moment := time.Unix(seconds%6e10, 0).UTC() // the years 68 to 3871
		written, want, has := string(p.Append(nil, moment, all)), "", map[string]bool{}
		for rest := pattern; rest != ""; {
			n := 1
			if rest[0] >= 'A' {
				for n < len(rest) && rest[n] == rest[0] {
					n++
				}
			}
			if layouts[rest[:n]] == "" {
				return
			}
			want, has[rest[:n]], rest = want+moment.Format(layouts[rest[:n]]), true, rest[n:]
		}
		if written != want {
			t.Fatalf("%v by %q is %q, not %q", moment, pattern, written, want)
		}
		if has["yyyy"] && strings.Contains(pattern, "MM") && has["dd"] && has["HH"] && has["mm"] && has["ss"] {
			if got, _, err := p.Parse(written); err != nil || !got.Equal(moment) {
				t.Fatalf("%q by %q is %v, %v; want %v", written, pattern, got, err, moment)
			}
		}
	})
}
