package routing

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pontoon/internal/door"
	"pontoon/internal/topic/topictest"
	"pontoon/qos"
)

var (
	policedTopics  = []string{"a", "a/x", "a/y", "b/x", "b/y"}
	policedFilters = append([]string{"#", "a/#", "a/+", "+/x"}, policedTopics...)
)

func TestUnderChangingPoliciesClientsGetAllThatIsAllowedAndNothingElse(t *testing.T) {
	runSeeds(t, []string{"refused", "screened", "revoked", "withheld", "from a group", "retained", "restart"}, func(t *testing.T, seed uint64) coverage {
		w := &policedWorld{rig: newRig(t, policies()), random: rand.New(rand.NewPCG(seed, 5)), met: coverage{}, owedToGroups: map[string]int{}}
		for i := range 5 {
			w.users = append(w.users, &policedUser{name: fmt.Sprint("u", i), hasSession: i < 3, owed: map[string]bool{}})
		}
		w.startAfresh(1 << 20)
		for step := range 200 {
			w.step(step)
			w.deliver()
		}
		w.finish()
		return w.met
	})
}

type policedWorld struct {
	*rig
	random       *rand.Rand
	users        []*policedUser
	owedToGroups map[string]int // by body
	met          coverage
}

// policedUser has a lasting session, or else one durable subscription.
type policedUser struct {
	name       string
	hasSession bool
	entries    []policedEntry
	filters    []string
	conn       *actor
	owed       map[string]bool
}

type policedEntry struct {
	pattern string
	allows  bool
}

// allows is the naive oracle: a filter is covered if all the names that it could match are.
func (u *policedUser) allows(filter string) bool {
	for _, e := range u.entries {
		if !slices.ContainsFunc(append([]string{"z", "z/x", "a/z", "a/z/z"}, policedTopics...), func(name string) bool {
			return topictest.Matches(filter, name) && !topictest.Matches(e.pattern, name)
		}) {
			return e.allows
		}
	}
	return false
}

func (w *policedWorld) step(number int) {
	switch u, n := oneOf(w.random, w.users...), w.random.IntN(20); {
	case n < 2:
		w.changePolicies(func() []policedEntry {
			return []policedEntry{{oneOf(w.random, policedFilters...), w.random.IntN(3) == 0}, {oneOf(w.random, "#", "#", "a/#"), w.random.IntN(4) > 0}}
		})
	case n < 3:
		w.met["restart"]++
		w.restart()
		for _, u := range w.users {
			u.conn = nil
		}
	case n < 7 && u.conn != nil:
		u.conn.do(leaving)
		u.conn = nil
	case n < 7:
		w.connect(u)
	case n < 10 && len(u.filters) < 3 && u.hasSession && u.conn != nil, n < 10 && len(u.filters) == 0 && u.conn != nil:
		w.subscribe(u, oneOf(w.random, "", "", "$share/g/")+oneOf(w.random, policedFilters...))
	default:
		w.publish(oneOf(w.random, policedTopics...), number)
	}
}

func (w *policedWorld) changePolicies(entries func() []policedEntry) {
	var written []string
	for _, u := range w.users {
		u.entries = entries()
		for _, e := range u.entries {
			written = append(written, fmt.Sprintf(`{match: {user: %s}, topic: %q, allow: [%s]}`, u.name, e.pattern, map[bool]string{true: "subscribe"}[e.allows]))
		}
	}
	w.reconfigure(policies(written...))
}

func unshared(filter string) string { return strings.TrimPrefix(filter, "$share/g/") }

func (w *policedWorld) connect(u *policedUser) {
	if u.hasSession {
		u.conn = w.attach(as(u.name, lasting(u.name)))
	} else if len(u.filters) == 0 || u.allows(unshared(u.filters[0])) {
		if u.conn = w.attach(as(u.name, door.Hello{})); len(u.filters) > 0 {
			u.conn.do(u.consuming(u.filters[0]))
		}
	}
}

func (u *policedUser) consuming(filter string) door.Request {
	return consuming(filter, func(c *door.Consume) { c.Durable = &door.DurableName{ClientID: u.name, Name: "n"} })
}

func (w *policedWorld) subscribe(u *policedUser, filter string) {
	if slices.Contains(u.filters, filter) {
		return
	}
	request := u.consuming(filter)
	if u.hasSession {
		request = subscribeTo(filter, 1)
	}
	if u.allows(unshared(filter)) {
		u.filters = append(u.filters, filter)
		u.conn.do(request)
		return
	}
	w.met["refused"]++
	if err := u.conn.try(request); door.CauseOf(err) != door.NotAuthorized {
		w.Fatalf("%+v subscribed to %s: %v", u, filter, err)
	} else if !u.hasSession {
		u.conn = nil
	}
}

func (w *policedWorld) publish(name string, number int) {
	body, groups := fmt.Sprint(name, " ", number), map[string]bool{}
	for _, u := range w.users {
		for _, filter := range u.filters {
			switch {
			case !topictest.Matches(unshared(filter), name):
			case !u.allows(unshared(filter)):
				w.met["revoked"]++
			case !u.allows(name):
				w.met["screened"]++
			case filter == unshared(filter):
				u.owed[body] = true
			case !groups[filter]:
				groups[filter] = true
				w.owedToGroups[body]++
			}
		}
	}
	request := publishing(name, body, qos.FromMQTT(1))
	request.Message.Retain = number%5 == 0
	w.send(request)
}

func (w *policedWorld) send(request door.Request) {
	p := w.attach(door.Hello{})
	p.do(request, leaving)
	p.committed()
}

func (w *policedWorld) deliver() {
	for _, u := range w.users {
		var deliveries []door.Event
		if u.conn != nil && u.hasSession {
			deliveries = u.conn.drain()
		} else if u.conn != nil {
			deliveries = u.conn.work()
		}
		for _, d := range deliveries {
			switch body := string(d.Message.Body); {
			case !u.allows(d.Message.Topic):
				w.Fatalf("%+v got %s", u, body)
			case d.Retain:
				w.met["retained"]++
			case u.hasSession && d.Consumer != 0, !u.hasSession && u.filters[0] != unshared(u.filters[0]):
				w.met["from a group"]++
				w.owedToGroups[body]--
			case !u.owed[body]:
				w.Fatalf("%+v got %s, which was not for it or has come already", u, body)
			default:
				delete(u.owed, body)
			}
		}
	}
	w.flush()
}

func (w *policedWorld) finish() {
	w.changePolicies(func() []policedEntry { return []policedEntry{{"#", true}} })
	for _, u := range w.users {
		if u.conn == nil {
			w.connect(u)
		}
	}
	w.deliver()
	var missing []string
	for _, u := range w.users {
		for body := range u.owed {
			missing = append(missing, body+" refused")
		}
	}
	letters := w.letters()
	w.met["withheld"] += len(letters)
	if slices.Sort(missing); !slices.Equal(missing, slices.Sorted(slices.Values(letters))) {
		w.Fatalf("%q are missing, and the dead letters are %q", missing, letters)
	}
	for body, times := range w.owedToGroups {
		if times != 0 {
			w.Fatalf("groups are owed %s %d times", body, times)
		}
	}
	for _, name := range policedTopics {
		w.send(retaining(name, "", qos.ExactlyOnce))
	}
	w.checkNothingLeaks()
}
