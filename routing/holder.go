package routing

import (
	"cmp"

	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/internal/selector"
	"pontoon/internal/topic"
)

// sieve is all that decides, beyond its filter, whether a subscription gets a message.
type sieve struct {
	selector *selector.Selector
	screen   *policy.Rights // nil unless a policy denies a part of the filter
}

func (s sieve) passesAll() bool { return s.selector == nil && s.screen == nil }

func (s sieve) passes(subject *selector.Subject) bool {
	return s.screen.Receives(subject.Message.Topic) && s.selector.Matches(subject)
}

func (s *subscription) sieve() sieve { return sieve{s.Selector, s.screen} }

func (e *Engine) sifts(s sieve, it *item, m *message.Message) bool {
	return s.screen.Receives(m.Topic) && e.selects(s.selector, it, m)
}

// holder returns whom a backlog of the connection is to remember. Nobody is remembered of an anonymous
// client while there are no policies, so that adding some revokes nothing before it is back with a login.
func (c *connection) holder() *policy.Client {
	if c.client.User == "" && c.rights == nil {
		return nil
	}
	return c.client
}

// claim makes a registered backlog the connection's, and judges its subscriptions by the connection's
// rights. It reports whether the backlog's entry has changed.
func (c *connection) claim(b *backlog) (changed bool) {
	e, holder := c.engine, c.holder()
	if changed = b.Client != holder; changed {
		e.countBacklog(b, -1)
		b.Client, b.Owner = holder, c.client.User
		e.countBacklog(b, +1)
	}
	if b.rights != c.rights {
		e.giveRights(b, c.rights)
		e.judgeAll(b)
	}
	return changed
}

// giveRights counts only those of a durable backlog, which outlast the connection that shares them.
func (e *Engine) giveRights(b *backlog, rights *policy.Rights) {
	e.usage.indexBytes -= b.rightsBytes
	if b.rights, b.rightsBytes = rights, 0; b.durable() {
		b.rightsBytes = rights.MemoryBytes()
	}
	e.usage.indexBytes += b.rightsBytes
}

// rightsOf books its work, so that a reload with many policies lets go of the lock sooner.
func (e *Engine) rightsOf(client *policy.Client) *policy.Rights {
	e.copiesMade += e.policies.Len() / 16
	return e.policies.For(client)
}

// refreshRights gives a backlog those of the policies in force.
func (e *Engine) refreshRights(b *backlog) {
	if !e.policies.Made(b.rights, b.Client) {
		e.giveRights(b, e.rightsOf(b.Client))
	}
}

func (e *Engine) judgeAll(b *backlog) {
	if b.Shared {
		e.judge(b.sharing.main)
	}
	for _, s := range sortedValues(b.subscriptions) {
		e.judge(s)
	}
	for _, s := range sortedValues(b.former) {
		e.resettle(s, e.settingsFor(s.Filter))
	}
}

// judge gives a subscription its settings, and revokes or restores it, by the rights of its backlog.
// A shared group has the rights of its creator, which give it settings and nothing more.
func (e *Engine) judge(s *subscription) {
	b, name := s.backlog, s.Filter
	if b.Shared {
		name = b.Name.Filter
	}
	var grant policy.Grant
	var denial error
	if b.rights != nil && !topic.IsTemporary(name) {
		grant, denial = b.rights.Subscribe(name, policy.Use{Browses: b.browses})
		denial = cmp.Or(b.rights.Connect(b.durable() && (!b.Session || b.ExpirySeconds > 0)), denial)
	}
	if b.Shared {
		grant.Screen, denial = nil, nil
	}
	settings, revoked := e.settingsOf(grant.Apply(e.options.Config.AttributesFor(s.Filter))), denial != nil
	if s.filed != nil && (settings != s.settings || revoked != s.revoked || (grant.Screen == nil) != (s.screen == nil)) {
		e.routes.invalidate()
	}
	if revoked && !s.revoked {
		e.note(s.describe(e.logs.revocations.Warn()).Str("user", b.Owner).Str("reason", denial.Error()), "revoked a subscription; it gets nothing until a policy allows it again")
	}
	s.policy, s.screen, s.revoked = grant.Policy(), grant.Screen, revoked
	e.resettle(s, settings)
	if s.shared != nil {
		s.shared.sharing.wants = nil
	} else if !b.Session {
		b.suspended = revoked
	}
}

// resettle gives a subscription other settings, for what it holds too.
func (e *Engine) resettle(s *subscription, settings *settings) {
	resorts := s.settings.sorting.tagOrNone() != settings.sorting.tagOrNone() && s.buffered > 0
	s.settings = settings
	if e.watchThresholds(s); resorts {
		e.resort(s.backlog)
	}
	if e.cluster != nil && s.buffered > 0 {
		e.watchTrouble(s)
	}
}

// isBarred reports whether a consumer's membership of its queue or group is revoked.
func (k *consumer) isBarred() bool { return k.member != nil && k.member.revoked }

// refreshSieve has a member's consumer look through its backlog again if it may want other messages now.
func (k *consumer) refreshSieve() {
	switch wanted := k.member.sieve(); {
	case k.cursor == nil && !wanted.passesAll():
		k.cursor = newCursor(wanted)
		k.backlog.sharing.selective = append(k.backlog.sharing.selective, k)
	case k.cursor != nil && k.cursor.sieve != wanted:
		k.cursor.sieve, k.ownCursor = wanted, nil
		k.cursor.rewind()
	}
}

func clientBytes(client *policy.Client) (memory, stored int64) {
	if client == nil {
		return 0, 0
	}
	stored = int64(entryBytes + len(client.User) + len(client.CommonName) + len(client.ClientID) + len(client.Listener))
	for _, group := range client.Groups {
		stored += int64(len(group)) + 1
	}
	return stored + clientMemoryBytes + 16*int64(len(client.Groups)), stored
}
