package table_test

import (
	"fmt"
	"testing"
	"time"
)

func TestStartModes(t *testing.T) {
	b := newBench(t)
	check(t, b.load(users, "", "+I 1,a; +I 2,b", "t"))
	time.Sleep(2 * time.Millisecond)
	between := time.Now()
	time.Sleep(2 * time.Millisecond)
	check(t, b.load(users, "", "+I 3,c", "t"))
	for _, options := range []string{
		"start_mode: offset, start_mode.offset: 2", "start_offset: 2", "specific_offsets: 2",
		fmt.Sprint("scan.startup.mode: timestamp, scan.startup.timestamp: ", between.UnixMilli()),
		fmt.Sprintf("start_timestamp: %q", between.Format("2006-01-02T15:04:05.000000Z07:00")),
	} {
		same(t, b.read("T$CHANGELOG, "+options), "2 +I 3,c")
	}
	same(t, b.read("t$changelog, start_timestamp: 2999-01-01"))
	for options, want := range map[string]string{
		"t, start_mode: latest":                            "is for a table's log",
		"t$changelog, start_mode: offset":                  "needs the option",
		"t$changelog, start_mode: latest, start_offset: 1": "does not go with",
		"t$changelog, start_timestamp: noon":               "milliseconds since 1970",
	} {
		wantError(t, b.run(b.job("", into(options), "{Record: {}}")), want)
	}
}

func TestLogResumes(t *testing.T) {
	b := newBench(t)
	const source = "t$changelog, start_mode: latest"
	check(t, b.load(users, "", "+I 1,a", "t"))
	same(t, b.readAs("j", source))
	check(t, b.load(users, "", "+I 2,b; alter id INT PRIMARY KEY, title STRING [title<name]; +I 3,c; alter id INT PRIMARY KEY", "t"))
	same(t, b.readAs("j", source), "1 +I 2,b", "[rename name to title]", "2 +I 3,c", "[drop title]")
	same(t, b.readAs("j", source))
	b.drop("t")
	check(t, b.load(users, "", "+I 1,a", "t"))
	wantError(t, b.run(b.job("j", into(source), "{Record: {}}")), "dropped and created again")
}

func TestOffsetThatIsGone(t *testing.T) {
	b := newBench(t)
	check(t, b.load(users, "", "+I 1,a", "t, retention: 1ms"))
	same(t, b.readAs("j", "t$changelog"), "0 +I 1,a")
	for _, line := range []string{"+I 2,b", "+I 3,c"} {
		check(t, b.load(users, "", line, "t"))
		time.Sleep(2 * time.Millisecond)
	}
	same(t, b.read("t$changelog"), "2 +I 3,c")
	wantError(t, b.run(b.job("j", into("t$changelog"), "{Record: {}}")), "no longer has offset 1")
	wantError(t, b.run(b.job("", into("t$changelog, start_timestamp: 5"), "{Record: {}}")), "no longer has")
}

func TestLogIsFollowed(t *testing.T) {
	b := newBench(t)
	check(t, b.load(users, "", "+I 1,a", "t"))
	job := b.job("j", into("t$changelog"), "{Record: {}}")
	stop := b.follow(job)
	b.expect("0 +I 1,a")
	check(t, b.load(users, "", "+I 1,b; alter id INT PRIMARY KEY, name STRING, n INT; +I 2,c,3", "t"))
	b.expect("1 -U 1,a", "2 +U 1,b", "[add n INT]", "3 +I 2,c,3")
	stop()
	check(t, b.load(users, "", "-D 2,c", "t"))
	stop = b.follow(job)
	b.expect("4 -D 2,c,3")
	stop()
	same(t, b.recorded())
}

func TestTableIsFollowedIntoAnother(t *testing.T) {
	b := newBench(t)
	check(t, b.load(users, "", "+I 1,a; +I 2,b; -D 2,b", "t"))
	job := b.job("j", into("t"), into("copy")+", {Record: {}}")
	stop := b.follow(job)
	b.expect("+I 1,a")
	check(t, b.load(users, "", "+I 1,c", "t"))
	b.expect("-U 1,a", "+U 1,c")
	stop()
	check(t, b.load(users, "", "truncate; +I 3,d", "t"))
	stop = b.follow(job)
	b.expect("-D 1,c", "+I 3,d")
	stop()
	same(t, b.read("copy"), "+I 3,d")
}

func TestTruncateOfAnAppendOnlyTableIsFollowed(t *testing.T) {
	b := newBench(t)
	check(t, b.load("id INT", "mode: append", "+I 1; +I 2", "t"))
	b.create("copy", "id INT")
	defer b.follow(b.job("j", into("t"), into("copy")))()
	defer b.follow(b.job("k", into("copy$changelog"), "{Record: {}}"))()
	b.expect("0 +I 1", "1 +I 2")
	check(t, b.load("id INT", "mode: append", "truncate; +I 3", "t"))
	b.expect("2 -D 1", "3 -D 2", "4 +I 3")
}
