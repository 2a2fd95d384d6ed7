package runtime

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime/internal/wasi"
)

// A guest that reads the clock or random bytes without the capability gets false
// values, as its language's runtime always does. So nothing that it returns
// afterwards is used: it runs again on an instance that has the capability, or
// the job stops.

// capabilities lists them, in the order of their names.
var capabilities = []struct {
	name, use string
	grant     wasi.Grants
}{
	{abi.Clock, "reads the clock", wasi.Clock},
	{abi.Random, "uses random numbers", wasi.Random},
}

func grantsOf(names []string) (grants wasi.Grants) {
	for _, c := range capabilities {
		if slices.Contains(names, c.name) {
			grants |= c.grant
		}
	}
	return grants
}

func namesOf(grants wasi.Grants) (names []string) {
	for _, c := range capabilities {
		if grants&c.grant != 0 {
			names = append(names, c.name)
		}
	}
	return names
}

// usesOf words what a guest does, as in "reads the clock".
func usesOf(grants wasi.Grants) string {
	var uses []string
	for _, c := range capabilities {
		if grants&c.grant != 0 {
			uses = append(uses, c.use)
		}
	}
	return strings.Join(uses, " and ")
}

// ungrantedUse is the error of a call in which the guest used what its instance does not have.
type ungrantedUse struct {
	needs  wasi.Grants
	frames []string
}

func (u *ungrantedUse) Error() string { return "it " + usesOf(u.needs) }

// fromAuthor drops the frames inside Go's libraries, but for the function that the author called.
func fromAuthor(frames []string) []string {
	own := slices.IndexFunc(frames, func(name string) bool { return strings.HasPrefix(name, "main.") })
	return frames[max(own-1, 0):]
}

// checkAllowed refuses capabilities that the job does not allow. use is nil if the guest has asked for them.
func (s *session) checkAllowed(needs wasi.Grants, use *ungrantedUse) error {
	missing := namesOf(needs &^ s.allowed)
	if len(missing) == 0 {
		return nil
	}
	message := fmt.Sprintf("it needs the capability %q; to grant that, give the transform `allow: [%s]`, or pass --allow %s to apply",
		missing[0], strings.Join(namesOf(needs), ", "), strings.Join(namesOf(needs), ","))
	if use == nil {
		return s.failAt(ErrNotAllowed, message, nil)
	}
	return s.failAt(ErrNotAllowed, use.Error()+", so "+message, use.frames)
}

func (t *Transform) grants() wasi.Grants { return wasi.Grants(t.granted.Load()) }

// grant gives further capabilities to the instances that start from now on.
func (t *Transform) grant(needs wasi.Grants, use *ungrantedUse) error {
	if err := t.session.checkAllowed(t.grants()|needs, use); err != nil {
		return err
	}
	t.granted.Or(uint32(needs))
	return nil
}

// grantLate is grant for a use that shows only as rows are mapped. By then the
// caller has planned with Capabilities, so it must not rely on results that repeat.
func (t *Transform) grantLate(use *ungrantedUse) error {
	if t.Mode == abi.Append && !t.session.repeatable {
		return t.grant(use.needs, use)
	}
	names := strings.Join(namesOf(use.needs), ", ")
	return t.session.failAt(nil, fmt.Sprintf("%v without asking for the capability, and here a row's result must be known again later; "+
		"have it ask for %s, with `Needs` in its SDK, and give it `allow: [%[2]s]`", use, names), use.frames)
}
