package routing

import (
	"maps"
	"slices"

	"pontoon/internal/entry"
	"pontoon/internal/message"
)

// A version is milliseconds, a counter and a member.
const (
	versionMemberBits = 6
	versionTimeShift  = 16 + versionMemberBits
)

// versions makes all members agree on each topic's retained value, in whatever order they hear of them.
type versions struct {
	clock message.Version // the highest that has been seen
	// cleared has the topics that have lost their value, so that an older one does not take its place.
	// retiring has those that can be forgotten when a question has been answered, since no older one is then on its way.
	cleared, retiring map[string]message.Version
	retiresWith       message.Serial
}

func (e *Engine) newVersion() message.Version {
	c := e.cluster
	ticks := max(c.clock>>versionMemberBits+1, message.Version(e.nowMs)<<(versionTimeShift-versionMemberBits))
	c.clock = ticks<<versionMemberBits | message.Version(e.options.Member)
	return c.clock
}

// isSuperseded reports whether a topic has had a later value, or has been cleared since.
func (e *Engine) isSuperseded(name string, version message.Version) bool {
	c := e.cluster
	c.clock = max(c.clock, version)
	if v, found := e.retained.Get(name); found {
		return v.version > version
	}
	return max(c.cleared[name], c.retiring[name]) > version
}

// noteCleared writes no entry.
func (e *Engine) noteCleared(name string, version message.Version) {
	c := e.cluster
	if _, known := c.cleared[name]; !known {
		e.countCleared(name, +1)
	}
	c.cleared[name], c.clock = version, max(c.clock, version)
}

func (e *Engine) countCleared(name string, sign int64) {
	e.usage.indexBytes += sign * (dedupMemoryBytes + int64(len(name)))
	e.usage.stateBytes += sign * (entryBytes + int64(len(name)))
}

// retireCleared writes no entry, since one that comes back with a restart does no harm.
func (e *Engine) retireCleared() {
	c := e.cluster
	if c.retiring != nil && c.silent(c.retiresWith) == nil {
		for name := range c.retiring {
			e.countCleared(name, -1)
		}
		c.retiring = nil
	}
	if c.retiring == nil && len(c.cleared) > 0 {
		c.retiring, c.cleared, c.retiresWith = c.cleared, map[string]message.Version{}, e.ask()
	}
}

func (e *Engine) stateCleared() {
	for _, generation := range [...]map[string]message.Version{e.cluster.retiring, e.cluster.cleared} {
		for _, name := range slices.Sorted(maps.Keys(generation)) {
			if _, hasValue := e.retained.Get(name); !hasValue {
				e.write().Unretain(entry.Unretain{Topic: name, Version: generation[name]})
			}
		}
	}
}
