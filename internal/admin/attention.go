package admin

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"pontoon/configs"
	"pontoon/internal/manage"
)

const (
	maxConcerns = 50
	// The parts of their limits at which the store and the memory are named.
	storeWarning, memoryWarning = 0.8, 0.8
	// fullLevel is a little short of the limit, since a refused message leaves the last bytes unused.
	fullLevel = 0.98
)

// The severities.
const (
	critical = "critical"
	warning  = "warning"
	info     = "info"
)

var severities = []string{critical, warning, info}

// concern is one thing that needs attention.
type concern struct {
	// ID stays the same for as long as the thing needs it.
	ID           string               `json:"id"`
	Severity     string               `json:"severity"`
	Problem      string               `json:"problem"`
	Title        string               `json:"title"`
	Detail       string               `json:"detail"`
	Subscription *manage.Subscription `json:"subscription,omitempty"`
	Link         string               `json:"link,omitempty"`
	Fixes        []fix                `json:"fixes"`
}

// fix is a request that helps.
type fix struct {
	Label       string `json:"label"`
	Method      string `json:"method"`
	Path        string `json:"path"`
	Body        any    `json:"body,omitempty"`
	Destructive bool   `json:"destructive"`
	// Confirm says what a destructive one loses.
	Confirm string `json:"confirm,omitempty"`
}

// attention returns the worst concerns, and how many it leaves out.
func attention(config *configs.Config, o *overview, members []manage.Stats, glance manage.Glance) (worst []concern, more int) {
	troubled, more := troubledSubscriptions(config, members, len(glance.Holders) > 1)
	all := slices.Concat(silentMembers(members, glance.Holders), fullStore(o.Store), fullMemory(o.Memory), troubled,
		downLinks(glance.Links), waitingDeadLetters(o.Backlog.DeadLetters), standingPauses(glance.Pauses))
	slices.SortStableFunc(all, func(a, b concern) int {
		return slices.Index(severities, a.Severity) - slices.Index(severities, b.Severity)
	})
	worst = append([]concern{}, all[:min(len(all), maxConcerns)]...)
	for i := range worst {
		worst[i].Fixes = append([]fix{}, worst[i].Fixes...)
	}
	return worst, more + len(all) - len(worst)
}

func silentMembers(members []manage.Stats, holders []string) (concerns []concern) {
	for member, node := range holders {
		if slices.ContainsFunc(members, func(m manage.Stats) bool { return m.Member == member }) {
			continue
		}
		title := fmt.Sprintf("Member %d on the node %s does not answer", member, quoted(node))
		if node == "" {
			title = fmt.Sprintf("Member %d is on no node", member)
		}
		concerns = append(concerns, concern{ID: fmt.Sprint("member.", member), Severity: critical, Problem: "member_down", Title: title,
			Detail: "Its clients, queues and links are not served, and the figures here leave it out. Guaranteed messages for it wait in the " +
				"other members' outboxes. If its node has failed, another takes it over when the lease ends (cluster.lease). " +
				"If this lasts, look at the logs of the nodes and of NATS."})
	}
	return concerns
}

func fullStore(u usage) []concern {
	return u.concern("store", "store", storeWarning, "Publishes that must be stored are refused at that limit, which is three quarters of store.max_size. "+
		"Start the consumers of the largest subscriptions and queues, purge what is not needed, or raise store.max_size and restart.")
}

func fullMemory(u usage) []concern {
	return u.concern("memory", "memory for messages and sessions", memoryWarning, "At that limit the largest backlogs count as full, and new sessions, "+
		"subscriptions and queues are refused. Start their consumers, purge what is not needed, or raise limits.max_memory and restart.")
}

func (u usage) concern(problem, what string, from float64, advice string) []concern {
	if u.LimitBytes == 0 || u.level() < from {
		return nil
	}
	c := concern{
		ID: problem, Severity: warning, Problem: problem, Title: fmt.Sprintf("The %s is %.0f%% full", what, 100*u.level()),
		Detail: fmt.Sprintf("It holds %s of %s. %s", size(u.Bytes), size(u.LimitBytes), advice),
	}
	if u.level() >= fullLevel {
		c.Severity, c.Title = critical, fmt.Sprintf("The %s is full", what)
	}
	return []concern{c}
}

func downLinks(links []manage.Link) (concerns []concern) {
	for _, link := range links {
		if link.State != "disconnected" {
			continue
		}
		concerns = append(concerns, concern{
			ID: "link." + link.Name, Severity: critical, Problem: "link_down", Link: link.Name,
			Title: fmt.Sprintf("The link %s to %s is down", quoted(link.Name), link.URL),
			Detail: fmt.Sprintf("Nothing has come in or gone out since %s, and its outbox holds %s. The last error was: %s. "+
				"It keeps trying. Check that the other broker is up, and the link's url and login.",
				link.Since.UTC().Format(time.RFC3339), counted(link.Backlog, "message"), shortened(link.LastError)),
		})
	}
	return concerns
}

func waitingDeadLetters(count int64) []concern {
	if count == 0 {
		return nil
	}
	return []concern{{
		ID: "dead-letters", Severity: warning, Problem: "dead_letters", Title: "The dead-letter queue holds " + counted(count, "message"),
		Detail: "Each says which subscription missed it, and why. Remove the cause and then replay them, which hands each to that subscription alone.",
		Fixes:  deadLetterFixes(count, Selection{All: true}),
	}}
}

func deadLetterFixes(count int64, which Selection) []fix {
	letters := counted(count, "dead letter")
	return []fix{
		{Label: "Replay " + letters, Method: http.MethodPost, Path: Prefix + "/dead-letters/replay", Body: which},
		{Label: "Purge " + letters, Method: http.MethodPost, Path: Prefix + "/dead-letters/purge", Body: which, Destructive: true,
			Confirm: "All dead letters are dropped, and can never be replayed."},
	}
}

var pauseEffects = map[string]string{
	"production":  "Publishes to it are refused.",
	"insertion":   "Publishes to it are refused, and delayed messages are held back.",
	"consumption": "Its consumers get nothing, so messages gather until a limit is reached.",
}

func standingPauses(orders []manage.Pause) (concerns []concern) {
	for _, p := range mergePauses(orders) {
		var effects []string
		for _, activity := range p.Paused {
			if activity != "production" || !slices.Contains(p.Paused, "insertion") {
				effects = append(effects, pauseEffects[activity])
			}
		}
		concerns = append(concerns, concern{
			ID: "pause." + p.Destination, Severity: info, Problem: "paused",
			Title:  fmt.Sprintf("An operator has paused %s on %s", strings.Join(p.Paused, " and "), shortened(p.Destination)),
			Detail: strings.Join(effects, " ") + " The pause lasts until it is resumed, through restarts too.",
			Fixes:  []fix{{Label: "Resume", Method: http.MethodPost, Path: Prefix + "/resume", Body: PauseOrder{p.Destination, p.Paused}}},
		})
	}
	return concerns
}

func counted(count int64, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return humanize.Comma(count) + " " + noun + "s"
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// shortened keeps a name that a client has chosen to the length of a line.
func shortened(text string) string {
	if cut := fmt.Sprintf("%.200s", text); len(cut) < len(text) {
		return cut + "…"
	}
	return text
}

func quoted(name string) string { return fmt.Sprintf("%q", shortened(name)) }
