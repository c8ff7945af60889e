package admin

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pontoon/internal/manage"
)

const (
	amlenPath = "/ima/v1/monitor/Subscription"
	// amlenResults is Amlen's default for ResultCount.
	amlenResults = 25
)

// amlenSubscription is a row of Amlen's monitor, which writes its booleans as "True" and "False".
type amlenSubscription struct {
	SubName, TopicString, ClientID, IsDurable string
	BufferedMsgs, BufferedMsgsHWM             int64
	BufferedPercent                           float64
	MaxMessages                               int
	PublishedMsgs, RejectedMsgs               uint64
	BufferedHWMPercent                        float64
	IsShared                                  string
	Consumers                                 int
	DiscardedMsgs, ExpiredMsgs                uint64
	MessagingPolicy                           string
}

type amlenReply struct {
	Version      string
	Subscription []amlenSubscription
}

func newAmlenSubscription(s *manage.Subscription) amlenSubscription {
	words := map[bool]string{true: "True", false: "False"}
	percent := func(messages int64) float64 {
		return math.Round(1000*float64(messages)/float64(max(s.MaxMessages, 1)*max(s.Parts, 1))) / 10
	}
	return amlenSubscription{
		SubName: cmp.Or(s.Name, s.Filter), TopicString: s.Filter, ClientID: s.ClientID, IsDurable: words[s.Durable], IsShared: words[s.Shared],
		BufferedMsgs: s.Buffered, BufferedMsgsHWM: s.HighWater, BufferedPercent: percent(s.Buffered), BufferedHWMPercent: percent(s.HighWater),
		MaxMessages: s.MaxMessages, PublishedMsgs: s.Published, RejectedMsgs: s.Rejected, DiscardedMsgs: s.Discarded, ExpiredMsgs: s.Expired,
		Consumers: s.Consumers, MessagingPolicy: s.Policy,
	}
}

// amlenStats has what a StatType can sort by. Highest or Lowest follows the name.
var amlenStats = map[string]func(amlenSubscription) float64{
	"PublishedMsgs":      func(s amlenSubscription) float64 { return float64(s.PublishedMsgs) },
	"BufferedMsgs":       func(s amlenSubscription) float64 { return float64(s.BufferedMsgs) },
	"BufferedPercent":    func(s amlenSubscription) float64 { return s.BufferedPercent },
	"BufferedHWMPercent": func(s amlenSubscription) float64 { return s.BufferedHWMPercent },
	"RejectedMsgs":       func(s amlenSubscription) float64 { return float64(s.RejectedMsgs) },
	"DiscardedMsgs":      func(s amlenSubscription) float64 { return float64(s.DiscardedMsgs) },
	"ExpiredMsgs":        func(s amlenSubscription) float64 { return float64(s.ExpiredMsgs) },
}

// amlenSeparator is the & between parameters as Amlen's manual writes it.
var amlenSeparator = regexp.MustCompile(`%26((SubName|TopicString|ClientID|MessagingPolicy|SubType|ResultCount|StatType)=)`)

func withAmlenQuery(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.URL.RawQuery = amlenSeparator.ReplaceAllString(r.URL.RawQuery, "&$1")
		serve(w, r)
	}
}

// monitorSubscriptions reads every page, and keeps only the rows that can still be among the results.
func monitorSubscriptions(c *call) (any, error) {
	wanted, filterErr := c.amlenFilter()
	order, count, orderErr := c.amlenOrder()
	if err := cmp.Or(filterErr, orderErr); err != nil {
		return nil, err
	}
	rows := []amlenSubscription{}
	for page := (manage.Page{Limit: itemPages.usual}); c.ctx.Err() == nil; {
		found, err := c.engine.Subscriptions(page)
		if err != nil {
			return nil, err
		}
		for i := range found.Items {
			if s := &found.Items[i]; s.Kind != "link" && s.Kind != "work" {
				if row := newAmlenSubscription(s); wanted(&row) {
					rows = append(rows, row)
				}
			}
		}
		slices.SortStableFunc(rows, order)
		if rows, page.Cursor = rows[:min(len(rows), count)], found.Next; found.Next == "" {
			break
		}
	}
	return amlenReply{"v1", rows}, c.ctx.Err()
}

func (c *call) amlenFilter() (func(*amlenSubscription) bool, error) {
	subType := cmp.Or(c.query.Get("SubType"), "All")
	durable, isKnown := map[string]string{"all": "", "durable": "True", "nondurable": "False"}[strings.ToLower(subType)]
	if !isKnown {
		return nil, invalid("the SubType %.100q is not All, Durable or Nondurable", subType)
	}
	glob := func(name string) func(string) bool {
		pattern := cmp.Or(c.request.PathValue(name), c.query.Get(name), "*")
		return func(text string) bool { return matchesStars(pattern, text) }
	}
	name, filter, clientID, policy := glob("SubName"), glob("TopicString"), glob("ClientID"), glob("MessagingPolicy")
	return func(s *amlenSubscription) bool {
		return (durable == "" || durable == s.IsDurable) && name(s.SubName) && filter(s.TopicString) && clientID(s.ClientID) && policy(s.MessagingPolicy)
	}, nil
}

// matchesStars takes each * for any text, and all else as it stands.
func matchesStars(pattern, text string) bool {
	first, pattern, hasStar := strings.Cut(pattern, "*")
	text, matches := strings.CutPrefix(text, first)
	if !hasStar {
		return matches && text == ""
	}
	for matches {
		var part string
		if part, pattern, hasStar = strings.Cut(pattern, "*"); !hasStar {
			return strings.HasSuffix(text, part)
		}
		_, text, matches = strings.Cut(text, part)
	}
	return false
}

func (c *call) amlenOrder() (order func(a, b amlenSubscription) int, count int, err error) {
	statType, count := cmp.Or(c.query.Get("StatType"), "PublishedMsgsHighest"), amlenResults
	if strings.EqualFold(statType, "AllUnsorted") {
		order, count = func(_, _ amlenSubscription) int { return 0 }, itemPages.most
	}
	for name, stat := range amlenStats {
		if strings.EqualFold(statType, name+"Highest") {
			order = func(a, b amlenSubscription) int { return cmp.Compare(stat(b), stat(a)) }
		} else if strings.EqualFold(statType, name+"Lowest") {
			order = func(a, b amlenSubscription) int { return cmp.Compare(stat(a), stat(b)) }
		}
	}
	if order == nil {
		return nil, 0, invalid("the StatType %.100q is not AllUnsorted, or one of %s with Highest or Lowest after it",
			statType, strings.Join(slices.Sorted(maps.Keys(amlenStats)), ", "))
	}
	if text := c.query.Get("ResultCount"); text != "" {
		if count, err = strconv.Atoi(text); err != nil || count < 1 {
			return nil, 0, invalid("the ResultCount %.100q is not a number from 1 to %d", text, itemPages.most)
		}
	}
	return order, min(count, itemPages.most), nil
}
