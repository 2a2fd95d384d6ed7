package supervisor

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/pipeline"
)

var (
	secretKey = regexp.MustCompile(`(?i)password|passwd|secret|jaas|keystore\.key$`)
	// inURL matches a password before a URL's host, or among its parameters.
	inURL = regexp.MustCompile(`(?i)://[^/:@]*:([^?]+)@|^[^:]*:(.+)@\w+\(|password\s*=\s*([^&;\s]+)`)
)

// mark stands for a value of the environment. It is digits, so that it fits anywhere.
const mark = "730194856"

type secret struct{ where, value string }

// checkSecrets refuses a job whose text or variables hold a secret, since they are
// stored. It reads the job again with marks for what the environment supplied:
// a secret that then has no mark did not come from there.
func (d definition) checkSecrets(plan *executor.Plan) error {
	declared := map[string][]abi.Option{}
	for _, s := range plan.Stages {
		if s.Guest != nil {
			module, _ := abi.Text(s.Plugin().Options.Get("module"))
			declared[s.Plugin().Name+module] = slices.Concat(declared[s.Plugin().Name+module], s.Guest.Description.Options)
		}
	}
	job, err := d.parse(d.Variables)
	if err != nil {
		return err
	}
	secrets, marked := secretsOf(job, declared), map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if value != "" && strings.Contains(d.Text, "${"+name) &&
			slices.ContainsFunc(secrets, func(s secret) bool { return strings.Contains(s.value, value) || strings.Contains(value, s.value) }) {
			marked[name] = mark
		}
	}
	maps.Copy(marked, d.Variables)
	if job, err = d.parse(marked); err != nil {
		return err
	}
	for _, s := range secretsOf(job, declared) {
		if !strings.Contains(s.value, mark) {
			return fmt.Errorf("%s holds a secret, and the server never stores one; write ${NAME} in its place, and set NAME in the server's environment", s.where)
		}
	}
	return nil
}

// secretsOf takes the options of the guests by their plugin's name and module.
func secretsOf(job *pipeline.Job, declared map[string][]abi.Option) (found []secret) {
	for _, p := range slices.Concat(job.Sources, job.Transforms, job.Sinks) {
		module, _ := abi.Text(p.Options.Get("module"))
		options, isGuest := declared[p.Name+module]
		isSecret := func(key string) bool {
			return !isGuest && secretKey.MatchString(key) ||
				slices.ContainsFunc(options, func(o abi.Option) bool { return o.Secret && (o.Name == key || slices.Contains(o.Aliases, key)) })
		}
		var walk func(key string, value any, within bool)
		walk = func(key string, value any, within bool) {
			switch v := value.(type) {
			case abi.Map:
				for _, e := range v {
					if e.Key != "schema" { // a column may well be called password
						walk(e.Key, e.Value, within || isSecret(e.Key))
					}
				}
			case []any:
				for _, item := range v {
					walk(key, item, within)
				}
			default:
				text, _ := abi.Text(v)
				if text = secretPart(key, text, within); text != "" {
					found = append(found, secret{fmt.Sprintf("line %d: the option %q of %s", p.Line, key, p.Name), text})
				}
			}
		}
		walk("", p.Options, false)
	}
	return found
}

func secretPart(key, text string, whole bool) string {
	if whole || key == "query" && sqlsyntax.HideSecrets(text) != text {
		return text
	}
	if match := inURL.FindStringSubmatch(text); match != nil && strings.HasSuffix(key, "url") {
		return strings.Join(match[1:], "")
	}
	return ""
}
