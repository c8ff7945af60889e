package mapping

import (
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pontoon/internal/topic"
)

var placeholder = regexp.MustCompile(`\{([0-9]+)\}`)

// Rule maps the names that a filter of one side matches to names of the other.
type Rule struct {
	source, target Naming
	from, to       name
	shared         string   // the $share/GROUP/ before the filter
	levels         []string // of the filter
	wildcards      []string // its + and #, in order
	pieces         []piece  // of the target's path
	inverse        *regexp.Regexp
}

// piece is a text, and then what a wildcard matched, counted from 1. The last has 0.
type piece struct {
	text     string
	wildcard int
}

// Fault is what is wrong with a rule. It reads on from the value of Key, which is from or to.
type Fault struct {
	Key string
	error
}

// NewRule compiles a rule. An empty to keeps the name. Its error is a Fault.
func NewRule(source, target Naming, from, to string) (*Rule, error) {
	r := &Rule{source: source, target: target}
	if err := r.setFilter(from); err != nil {
		return nil, Fault{"from", err}
	} else if err := r.setTemplate(to); err != nil {
		return nil, Fault{"to", err}
	}
	return r, nil
}

func (r *Rule) setFilter(written string) (err error) {
	if r.from, err = r.source.split(written); err != nil {
		return err
	}
	if topic.IsShared(r.from.path) {
		group, filter, err := topic.SplitShared(r.from.path)
		if err != nil || r.source == Local {
			return errors.New("cannot be this shared subscription; write a filter or a queue")
		}
		r.shared, r.from.path = topic.SharePrefix+group+"/", filter
	}
	one, rest := r.source.wildcards()
	r.levels = strings.Split(r.from.path, "/")
	for i, level := range r.levels {
		if wildcard := map[string]string{one: "+", rest: "#", "+": "+", "#": "#"}[level]; wildcard != "" {
			r.levels[i], r.wildcards = wildcard, append(r.wildcards, wildcard)
		}
	}
	r.from.path = strings.Join(r.levels, "/")
	switch err := topic.CheckFilter(r.from.path); {
	case r.from.path == "" && strings.HasPrefix(r.from.prefix, "/exchange/"):
		return nil // one that needs no routing key
	case err != nil:
		return fmt.Errorf("is not a filter: %w", err)
	case r.from.isQueue() && r.wildcards != nil && r.source != ActiveMQ:
		return errors.New("is a queue, whose name cannot hold wildcards")
	case r.from.path == topic.QueuePrefix || topic.IsTemporary(r.from.path):
		return errors.New("is not the name of a lasting queue")
	}
	return nil
}

func (r *Rule) setTemplate(written string) (err error) {
	if r.to = r.sameName(); written != "" {
		if r.to, err = r.target.split(written); err != nil {
			return err
		}
	}
	path, pattern, start := r.to.path, "(?s)^", 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(path, -1) {
		n, _ := strconv.Atoi(path[at[2]:at[3]]) // one that is out of range is too high as well
		if n < 1 || n > len(r.wildcards) {
			return fmt.Errorf("has %s, and from has %d wildcards, which count from 1", path[at[0]:at[1]], len(r.wildcards))
		}
		r.pieces = append(r.pieces, piece{path[start:at[0]], n})
		pattern += regexp.QuoteMeta(path[start:at[0]]) + map[string]string{"+": "([^/]*)", "#": "(.*)"}[r.wildcards[n-1]]
		start = at[1]
	}
	r.pieces = append(r.pieces, piece{text: path[start:]})
	if r.inverse, err = regexp.Compile(pattern + regexp.QuoteMeta(path[start:]) + "$"); err != nil {
		return errors.New("is not valid text")
	}
	switch sample := placeholder.ReplaceAllString(path, "x"); {
	case sample == topic.QueuePrefix || sample == "" && !strings.HasPrefix(r.to.prefix, "/exchange/"):
		return errors.New("has no name after its prefix")
	case topic.HasWildcard(sample) && r.target != RabbitMQ:
		return errors.New("holds a wildcard; write {1} for what the first wildcard of from has matched")
	case r.target == Local && (topic.IsTemporary(sample) || topic.IsShared(sample)):
		return errors.New("is not a topic or a lasting queue")
	default:
		if err := r.target.check(sample); err != nil {
			return fmt.Errorf("cannot be sent to: %w", err)
		}
	}
	return nil
}

func (r *Rule) sameName() name {
	levels, n := slices.Clone(r.levels), 0
	for i, level := range levels {
		if topic.HasWildcard(level) {
			n++
			levels[i] = fmt.Sprintf("{%d}", n)
		}
	}
	path := strings.TrimPrefix(strings.Join(levels, "/"), topic.QueuePrefix)
	switch isQueue := r.from.isQueue(); {
	case r.target.isSTOMP() && isQueue:
		return name{QueuePrefix, path}
	case r.target.isSTOMP():
		return name{TopicPrefix, path}
	case isQueue:
		return name{path: topic.QueuePrefix + path}
	}
	return name{path: path}
}

// Filter returns what to subscribe to, as the source writes it.
func (r *Rule) Filter() string {
	one, rest := r.source.wildcards()
	levels := slices.Clone(r.levels)
	for i, level := range levels {
		if wildcard := map[string]string{"+": one, "#": rest}[level]; wildcard != "" {
			levels[i] = wildcard
		}
	}
	return r.source.write(name{r.from.prefix, r.shared + strings.Join(levels, "/")})
}

// FromQueue reports whether the source is a queue.
func (r *Rule) FromQueue() bool { return r.from.isQueue() }

// ID is stored with each message that waits, so it depends on nothing but what the rule does. It is
// above ReplyID, and fits an MQTT Subscription Identifier.
func (r *Rule) ID(selector string) uint32 {
	sum := crc32.ChecksumIEEE([]byte(strings.Join([]string{r.from.prefix, r.from.path, r.to.prefix, r.to.path, selector}, "\x00")))
	return max(sum>>4, ReplyID+1)
}

const advisory = "ActiveMQ/Advisory/"

// IsAdvisory reports whether a name is one of ActiveMQ's advisories, which its wildcards also match, and
// which are no application's messages.
func (n Naming) IsAdvisory(written string) bool {
	return n == ActiveMQ && strings.HasPrefix(n.path(TopicPrefix, written), advisory)
}

// Matches reports whether the rule is for a name of the source.
func (r *Rule) Matches(written string) bool {
	path := r.source.path(r.from.prefix, written)
	if r.source.IsAdvisory(written) && !strings.HasPrefix(r.from.path, advisory) {
		return false
	} else if r.from.prefix == TopicPrefix && strings.HasPrefix(written, QueuePrefix) || r.from.prefix == QueuePrefix && strings.HasPrefix(written, TopicPrefix) {
		return false // or else a wildcard would take the other prefix for levels
	}
	return r.from.path == path || r.from.path != "" && topic.Matches("x/"+r.from.path, "x/"+path)
}

// HasWildcards reports whether the name of a message matters to the rule.
func (r *Rule) HasWildcards() bool { return r.wildcards != nil }

// Map returns the target's name for one that the rule matches, or why there can be none.
func (r *Rule) Map(written string) (string, error) {
	if len(r.pieces) == 1 {
		return r.target.write(r.to), nil
	}
	var buffer [8]string
	matched, rest, more := buffer[:0], r.source.path(r.from.prefix, written), true
	for _, want := range r.levels {
		if want == "#" {
			matched = append(matched, rest)
			break
		}
		var level string
		if level, rest, more = strings.Cut(rest, "/"); want == "+" {
			matched = append(matched, level)
		}
	}
	var path string
	for _, p := range r.pieces {
		if path += p.text; p.wildcard == 0 {
			continue
		} else if r.wildcards[p.wildcard-1] == "#" && !more {
			path = strings.TrimSuffix(path, "/") // a/# also matches a
		}
		path += matched[p.wildcard-1]
	}
	err := r.target.check(path)
	if path == "" {
		err = errors.New("it is empty")
	} else if strings.HasPrefix(path, "$") && !strings.HasPrefix(r.to.path, "$") || topic.IsTemporary(path) {
		err = errors.New("it starts with $, as queues and the like do")
	}
	if err != nil {
		return "", fmt.Errorf("%.200q maps to %.200q, which cannot be sent to: %w", written, r.target.write(name{r.to.prefix, path}), err)
	}
	return r.target.write(name{r.to.prefix, path}), nil
}

// Unmap returns a name of the source that the rule maps to a name of the target, if it finds one.
func (r *Rule) Unmap(written string) (source string, found bool) {
	parts := r.inverse.FindStringSubmatch(r.target.path(r.to.prefix, written))
	if parts == nil || !strings.HasPrefix(written, r.to.prefix) {
		return "", false
	}
	levels, n := slices.Clone(r.levels), 0
	for i, level := range levels {
		if !topic.HasWildcard(level) {
			continue
		}
		n++
		used := slices.IndexFunc(r.pieces, func(p piece) bool { return p.wildcard == n })
		if used < 0 {
			return "", false
		}
		levels[i] = parts[used+1]
	}
	path := strings.Join(levels, "/")
	source = r.source.write(name{r.from.prefix, path})
	again, err := r.Map(source)
	isReserved := strings.HasPrefix(path, "$") && !strings.HasPrefix(r.from.path, "$") // which no wildcard matches
	return source, err == nil && again == written && !isReserved && r.source.check(path) == nil
}

// Feeds reports whether a name that the rule sends to may be one that a rule of the other direction takes.
func (r *Rule) Feeds(other *Rule) bool {
	var levels []string
	for level := range strings.SplitSeq(r.to.path, "/") {
		for _, at := range placeholder.FindAllStringSubmatch(level, -1) {
			if n, _ := strconv.Atoi(at[1]); level != "#" {
				level = r.wildcards[n-1]
			}
		}
		if levels = append(levels, level); level == "#" {
			break
		}
	}
	return r.to.isQueue() == other.from.isQueue() && topic.Overlaps(strings.Join(levels, "/"), other.from.path)
}
