package configs

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"pontoon/configs/internal/schema"
	"pontoon/internal/topic"
)

const (
	keyConnection = "policies.connection"
	keyMessaging  = "policies.messaging"
)

// actions are the words of allow, by the key that names what an entry covers.
var actions = map[string][]string{
	"topic":        {"publish", "subscribe"},
	"queue":        {"send", "receive", "browse"},
	"subscription": {"control", "receive"},
}

// filledIn makes of a pattern what it is for some client, which is what must be a valid name.
var filledIn = strings.NewReplacer("${UserID}", "USER", "${GroupID}", "GROUP", "${ClientID}", "CLIENT", "${CommonName}", "NAME")

var addressGlob = regexp.MustCompile(`^(?:[0-9.*]+|[0-9a-f:*]+)$`)

func checkAddressPattern(pattern string) error {
	if err := checkIdentifier(pattern); err != nil {
		return err
	}
	address, addressErr := netip.ParseAddr(pattern)
	network, networkErr := netip.ParsePrefix(pattern)
	switch {
	case address.Zone() != "" || network.Addr().Is4In6(): // clients' addresses are compared without either
		return errors.New("would match no client; write it with no zone, and IPv4 as IPv4")
	case addressErr == nil, networkErr == nil, strings.Contains(pattern, "${"):
		return nil
	case strings.Contains(pattern, "*") && addressGlob.MatchString(pattern):
		return nil
	}
	return errors.New(`is not an IP address, a network such as 10.0.0.0/8, or a lower-case pattern such as "10.1.*"`)
}

func checkPolicyTopic(filter string) error {
	_, isQueue := cutQueue(filter)
	switch {
	case isQueue:
		return errors.New("names a queue; write queue: and its name, with no prefix")
	case strings.HasPrefix(filter, topic.SharePrefix):
		return errors.New("names a shared group; write subscription: and the group's name, and its topics in an entry of their own")
	case strings.Contains(filter, "*"):
		return errors.New("holds *, which is no wildcard in a topic; use + for one level, or # for all below")
	}
	return checkCollected(filledIn.Replace(filter))
}

func checkPolicyQueue(pattern string) error {
	switch {
	case pattern == "":
		return checkIdentifier(pattern)
	case strings.Contains(pattern, "*") && strings.ContainsAny(pattern, "+#"):
		return errors.New("mixes * with + or #; use one kind of wildcard")
	}
	if err := checkQueuePattern(filledIn.Replace(pattern)); !errors.Is(err, errTemporary) { // an entry may allow unasked replies
		return err
	}
	return nil
}

func checkPolicyGroup(pattern string) error {
	switch {
	case strings.Contains(pattern, "/"):
		return errors.New("holds a /; write only the name of the shared group, as in workers for $share/workers/jobs/#")
	case len(pattern) > 1 && strings.ContainsAny(pattern, "+#"):
		return errors.New("holds + or # within a name; use * for any text")
	}
	return checkIdentifier(pattern)
}

// checkPolicies also keeps a list that is written but empty from being nil, which would allow everything.
func (c *Config) checkPolicies(report *schema.Report) {
	if _, written := report.Origin(keyConnection); written && c.Policies.Connection == nil {
		c.Policies.Connection = []ConnectionPolicy{}
	}
	if _, written := report.Origin(keyMessaging); written && c.Policies.Messaging == nil {
		c.Policies.Messaging = []MessagingPolicy{}
	}
	names := map[string]string{}
	checkEntry := func(key, name string, match Match) {
		if first, repeated := names[name]; repeated && name != "" {
			blame(report, key+".name", "%s is also the name of %s", schema.Quote(name), first)
		} else {
			names[name] = key
		}
		c.checkMatchedListeners(key+".match.listener", match.Listener, report)
	}
	for i, p := range c.Policies.Connection {
		checkEntry(entryKey(keyConnection, i), p.Name, p.Match)
	}
	clear(names)
	for i, p := range c.Policies.Messaging {
		checkEntry(entryKey(keyMessaging, i), p.Name, p.Match)
		p.check(entryKey(keyMessaging, i), report)
	}
}

func (c *Config) checkMatchedListeners(key string, patterns []string, report *schema.Report) {
	if len(patterns) == 0 || report.Failed("listeners") {
		return
	}
	var names []string
	for i, l := range c.Listeners {
		if report.Failed(entryKey("listeners", i)+".name") || l.Name == "" {
			return // it may be the one
		}
		names = append(names, l.Name)
	}
	for _, pattern := range patterns {
		if !strings.Contains(pattern, "*") && !strings.Contains(pattern, "${") && !slices.Contains(names, pattern) {
			blame(report, key, "%s is not the name of a listener%s", schema.Quote(pattern), schema.DidYouMean(pattern, names))
		}
	}
}

func (p *MessagingPolicy) check(key string, report *schema.Report) {
	var kinds []string
	for _, kind := range []string{"topic", "queue", "subscription"} {
		if _, written := report.Origin(key + "." + kind); written || report.Failed(key+"."+kind) {
			kinds = append(kinds, kind)
		}
	}
	switch {
	case report.Failed(key):
	case len(kinds) == 0:
		blame(report, key, `needs one of topic, queue and subscription; for every topic write topic: "#"`)
	case len(kinds) > 1:
		blame(report, key, "has both %s and %s; give each an entry of its own", kinds[0], kinds[1])
	default:
		p.checkFor(kinds[0], key, report)
	}
}

func (p *MessagingPolicy) checkFor(kind, key string, report *schema.Report) {
	for _, word := range p.Allow {
		if !slices.Contains(actions[kind], word) {
			blame(report, key+".allow", "%s is not for a %s, which takes %s", word, kind, strings.Join(actions[kind], ", "))
		}
	}
	if kind == "queue" {
		for attribute := range p.Settings {
			blame(report, fmt.Sprintf("%s.%s", key, attribute), "is the same for all who use a queue; set it on an entry of queues")
		}
	}
	if kind == "subscription" && p.MaxTTL != 0 {
		blame(report, key+".max_ttl", "caps what is published or sent, so it belongs on an entry with topic or queue")
	}
}
