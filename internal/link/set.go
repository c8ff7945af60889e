package link

import (
	"crypto/tls"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/dial"
	"pontoon/internal/door"
	"pontoon/internal/manage"
)

// Plan is the links of a configuration, with the files that they name.
type Plan struct {
	config *configs.Config
	tls    []*tls.Config
}

// Prepare reads the files of a configuration's links, and starts nothing.
func Prepare(config *configs.Config) (*Plan, error) {
	p := &Plan{config: config}
	var problems []error
	for i, l := range config.Links {
		loaded, err := dial.TLSFiles{CA: l.TLS.CA, Cert: l.TLS.Cert, Key: l.TLS.Key}.Load()
		if err != nil {
			problems = append(problems, config.Problem(fmt.Sprintf("links[%d].tls", i), err))
			continue
		}
		loaded.ServerName, p.tls = l.TLS.ServerName, append(p.tls, loaded)
	}
	return p, errors.Join(problems...)
}

// Only returns the plan of some of the links.
func (p *Plan) Only(wanted func(name string) bool) *Plan {
	some := &Plan{config: new(*p.config)}
	some.config.Links = nil
	for i, l := range p.config.Links {
		if wanted(l.Name) {
			some.config.Links, some.tls = append(some.config.Links, l), append(some.tls, p.tls[i])
		}
	}
	return some
}

// Set is the running links of a gateway.
type Set struct {
	engine door.Engine
	log    zerolog.Logger

	mu    sync.Mutex
	links []*link
}

// NewSet returns a set without links.
func NewSet(engine door.Engine, log zerolog.Logger) *Set { return &Set{engine: engine, log: log} }

// Apply stops the links that have gone or changed, calls reconfigure to give the engine the same
// configuration, and starts the new ones. So no link meets a message of a rule that it does not know.
// One call at a time may run, of Apply or Close.
func (s *Set) Apply(plan *Plan, reconfigure func()) {
	successors := map[*link]*link{}
	old, next := s.current(), make([]*link, len(plan.config.Links))
	var fresh []*link
	for i := range plan.config.Links {
		config := &plan.config.Links[i]
		at := slices.IndexFunc(old, func(l *link) bool { return l.config.Name == config.Name })
		if at >= 0 && connectsAlike(old[at].config, *config) {
			next[i] = old[at]
		} else {
			next[i] = newLink(config, s.engine, s.log)
			if next[i].status, fresh = new(status), append(fresh, next[i]); at >= 0 {
				next[i].status, successors[old[at]] = old[at].status, next[i]
			}
		}
		next[i].tls.Store(plan.tls[i])
		next[i].limits.Store(&plan.config.Limits)
	}
	stopAll(slices.DeleteFunc(old, func(l *link) bool { return slices.Contains(next, l) }))
	for before, after := range successors {
		after.sources.succeed(&before.sources)
	}
	reconfigure()
	for _, l := range fresh {
		l.start()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.links = next
}

// connectsAlike leaves out the attributes of the backlog, which are the engine's.
func connectsAlike(a, b configs.Link) bool {
	a.Settings, b.Settings = nil, nil
	return reflect.DeepEqual(a, b)
}

func stopAll(links []*link) {
	for _, l := range links {
		l.stop()
	}
	for _, l := range links {
		l.running.Wait()
	}
}

func (s *Set) current() []*link {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.links)
}

// List returns the links in the order of the configuration, without what only the engine knows.
func (s *Set) List() (rows []manage.Link) {
	for _, l := range s.current() {
		rows = append(rows, l.row())
	}
	return rows
}

// Close stops all links. The engine must still be running.
func (s *Set) Close() { stopAll(s.current()) }
