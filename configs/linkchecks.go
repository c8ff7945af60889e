package configs

import (
	"errors"
	"regexp"
	"strings"

	"pontoon/configs/internal/schema"
	"pontoon/internal/dial"
	"pontoon/internal/link/mapping"
)

// A link's name is part of topics, and of names on its peer.
var linkName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

func checkLinkName(name string) error {
	if !linkName.MatchString(name) {
		return errors.New("is not up to 64 letters, digits, dots, dashes and underscores")
	}
	return nil
}

func (c *Config) checkLinks(report *schema.Report) {
	names := map[string]string{}
	for i := range c.Links {
		l, key := &c.Links[i], entryKey("links", i)
		if first, repeated := names[l.Name]; repeated && l.Name != "" {
			blame(report, key+".name", "%s is also the name of %s", schema.Quote(l.Name), first)
		}
		if names[l.Name] = key; l.checkURLs(key, report) && !report.Failed(key+".dialect", key+".version") {
			l.checkKeys(key, report)
			c.checkLinkRules(l, key, report)
		}
	}
}

// checkURLs quotes none, since a URL may hold a password.
func (l *Link) checkURLs(key string, report *schema.Report) (valid bool) {
	if len(l.URL) == 0 || report.Failed(key+".url") {
		return false
	}
	var first dial.Target
	usesTLS := false
	for i, url := range l.URL {
		target, err := dial.Parse(url)
		if i == 0 {
			first = target
		}
		if err == nil && target.Protocol != first.Protocol {
			err = errors.New("mixes STOMP and MQTT; all of a link's URLs are for one protocol")
		}
		if err != nil {
			blame(report, key+".url", "%v", err)
			return false
		}
		usesTLS = usesTLS || target.TLS
	}
	if l.TLS != (LinkTLS{}) && !usesTLS {
		blame(report, key+".tls", "has no effect, since no URL has TLS; write stomp+ssl:// or mqtts://")
	}
	return true
}

func (l *Link) checkKeys(key string, report *schema.Report) {
	others, protocol := []string{"version"}, "MQTT"
	if l.Naming() == mapping.MQTT {
		others, protocol = []string{"host"}, "STOMP"
		if l.Dialect != "standard" {
			others = append(others, "dialect")
		}
	}
	for _, other := range others {
		if _, written := report.Origin(key + "." + other); written {
			blame(report, key+"."+other, "is only for a link over %s", protocol)
		}
	}
	if protocol == "MQTT" && strings.ContainsAny(l.Password, "\r\n\x00") {
		blame(report, key+".password", "holds a line end, which STOMP cannot send")
	}
	if len(l.Out)+len(l.In) == 0 && !report.Failed(key+".out", key+".in") {
		blame(report, key, "has no rule; add out, in or both")
	}
}

// linkRule is one that has compiled.
type linkRule struct {
	*mapping.Rule
	LinkRule
	key string
}

func (c *Config) checkLinkRules(l *Link, key string, report *schema.Report) {
	naming := l.Naming()
	out := compileLinkRules(key+".out", l.Out, mapping.Local, naming, report)
	in := compileLinkRules(key+".in", l.In, naming, mapping.Local, report)
	queues := map[string]string{}
	for _, r := range out {
		c.refuseAlias(r.key+".from", r.Filter(), report)
		c.checkSelector(r.Selector, r.key+".selector", report)
		if r.Transformation == "jms-map-json" && naming == mapping.MQTT {
			blame(report, r.key+".transformation", "is only for a link over STOMP")
		}
		if first := queues[r.Filter()]; first != "" && r.FromQueue() {
			blame(report, r.key+".from", "is also the queue of %s; a link takes from a queue by one rule", first)
		}
		queues[r.Filter()] = r.key
	}
	for _, r := range in {
		if neutral, err := parseDestinationFilter(r.To); err == nil {
			c.refuseAlias(r.key+".to", neutral, report)
		}
		if r.Selector != "" && (naming == mapping.MQTT || naming == mapping.RabbitMQ) {
			blame(report, r.key+".selector", "would be ignored by this peer; filter where the messages are consumed")
		}
		if r.Transformation == "jms-map-json" {
			blame(report, r.key+".transformation", "jms-map-json is only for out; maps that come in reach MQTT as plain JSON")
		}
		for _, o := range out {
			l.checkEcho(o, r, report)
		}
	}
}

func compileLinkRules(list string, rules []LinkRule, source, target mapping.Naming, report *schema.Report) (compiled []linkRule) {
	keys := map[uint32]string{}
	for i, written := range rules {
		key := entryKey(list, i)
		if written.From == "" || report.Failed(key+".from", key+".to", key+".selector", key+".transformation") {
			continue
		}
		rule, err := mapping.NewRule(source, target, written.From, written.To)
		if fault, isFault := errors.AsType[mapping.Fault](err); isFault && fault.Key == "to" && written.To != "" {
			blame(report, key+".to", "%s %v", schema.Quote(written.To), err)
		} else if err != nil {
			blame(report, key+".from", "%s %v", schema.Quote(written.From), err)
		} else if first := keys[rule.ID(written.Selector)]; first != "" {
			blame(report, key, "cannot be told from %s; remove or change one of them", first)
		} else {
			keys[rule.ID(written.Selector)], compiled = key, append(compiled, linkRule{rule, written, key})
		}
	}
	return compiled
}

// checkEcho refuses a pair of rules by which the link would take back what it has sent, unless it can
// know such a message again, and that is only a copy.
func (l *Link) checkEcho(out, in linkRule, report *schema.Report) {
	switch {
	case !out.Feeds(in.Rule):
	case in.FromQueue():
		blame(report, in.key+".from", "takes from a queue that %s sends to, so the link would consume its own messages", out.key)
	case l.Naming() == mapping.MQTT && l.Version != "5" && (out.Envelope == "none" || in.Envelope == "none"):
		blame(report, in.key+".from", "overlaps what %s sends, and MQTT 3.1.1 gives no way to tell an echo, so messages would loop; use version: 5, or other names for each direction", out.key)
	}
}
