package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"testing"
)

// Kafka returns the value of MILLRACE_TEST_KAFKA, the address of a throwaway broker,
// or of a variable that has a suffix after that, such as _SASL.
func Kafka(t testing.TB, suffix string) string {
	t.Helper()
	value := os.Getenv("MILLRACE_TEST_KAFKA" + suffix)
	if value == "" {
		t.Skipf("needs MILLRACE_TEST_KAFKA%s, for a throwaway broker; scripts/services starts one", suffix)
	}
	return value
}

// OwnKafka starts a broker for one test. restart kills it, and starts it again on the same data and address.
func OwnKafka(t testing.TB) (address string, restart func()) {
	t.Helper()
	Kafka(t, "") // where one runs, its files are installed
	dir := t.TempDir()
	services := func(command string) []byte {
		var stderr bytes.Buffer
		cmd := exec.Command(Root("scripts", "services"), command, "kafka")
		cmd.Env, cmd.Stderr = append(os.Environ(), "MILLRACE_SERVICES="+dir), &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("scripts/services %s kafka: %v\n%s", command, err, &stderr)
		}
		return out
	}
	t.Cleanup(func() { services("stop") })
	found := regexp.MustCompile(`MILLRACE_TEST_KAFKA=(\S+)`).FindSubmatch(services("start"))
	return string(found[1]), func() { services("restart") }
}
