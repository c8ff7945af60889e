package admin

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"pontoon/configs"
	"pontoon/convert"
	"pontoon/internal/manage"
	"pontoon/internal/topic"
)

// trouble puts a subscription's problem into words.
type trouble struct {
	manage.Trouble
	row *manage.Subscription
	// maySpread says that the row may be only one member's part, while a fix covers all.
	maySpread bool
}

// troubledSubscriptions has the worst first, and counts those that the members have not named.
func troubledSubscriptions(config *configs.Config, members []manage.Stats, isCluster bool) (concerns []concern, more int) {
	var all []manage.Trouble
	for i := range members {
		all, more = append(all, members[i].Troubles...), more-len(members[i].Troubles)
		for _, count := range members[i].TroubleCounts {
			more += count
		}
	}
	slices.SortStableFunc(all, func(a, b manage.Trouble) int {
		return slices.Index(manage.Problems[:], a.Problem) - slices.Index(manage.Problems[:], b.Problem)
	})
	seen := map[string]bool{}
	for i := range all {
		row := &all[i].Subscription
		if seen[row.ID] { // another part of a spread one
			continue
		}
		seen[row.ID] = true
		t := trouble{all[i], row, isCluster && row.Shared}
		if row.Kind == "queue" && config.DeadLetter.Enabled && row.Name == config.DeadLetter.Queue {
			concerns = append(concerns, t.ofDeadLetterQueue())
		} else {
			concerns = append(concerns, t.concern())
		}
	}
	return concerns, more
}

func (t trouble) concern() concern {
	c := concern{ID: t.row.ID, Severity: warning, Problem: t.Problem, Subscription: t.row, Fixes: t.fixes()}
	if t.row.Kind == "link" {
		c.Link = t.row.Name
	}
	who, where := "The "+t.name(), t.destinations()
	var effect string
	switch t.Problem {
	case manage.Blocking:
		c.Severity, c.Title = critical, fmt.Sprintf("%s is full and blocks %s", who, where)
		effect = "Publishes that it would take are refused, so no other subscriber gets them either."
	case manage.DeadLettering:
		c.Severity, c.Title = critical, fmt.Sprintf("%s is full, so its messages from %s become dead letters", who, where)
		effect = "Publishers are not refused. What it misses goes to the dead-letter queue, and can be replayed once it has room."
	case manage.Missing:
		c.Title = fmt.Sprintf("%s is full and misses messages from %s", who, where)
		effect = "Publishers are not refused, and what it misses is lost to it."
	case manage.Discarding:
		c.Severity, c.Title = info, fmt.Sprintf("%s is full and drops its oldest messages from %s", who, where)
		effect = "Each new message takes the place of the oldest (discard_old)."
	case manage.Slowing:
		c.Title = fmt.Sprintf("%s is over its threshold and slows %s", who, where)
		effect = "Its publishers are slowed down until it is back under the low threshold."
	default:
		c.Title = fmt.Sprintf("%s is %d%% full with messages from %s", who, t.Percent, where)
		effect = "Nothing has been lost. At the limit, publishes are refused, dead-lettered or missed; explain shows which."
	}
	c.Detail = fmt.Sprintf("%s %s %s", t.state(), effect, t.advice(c.Fixes))
	return c
}

func (t trouble) ofDeadLetterQueue() concern {
	c := concern{
		ID: t.row.ID, Severity: warning, Problem: t.Problem, Subscription: t.row, Title: fmt.Sprintf("The dead-letter queue is %d%% full", t.Percent),
		Detail: "When it is full, a publish that needs a dead letter is refused. Replay or purge dead letters, or raise dead_letter." + t.limit() + ".",
	}
	if t.row.Full {
		c.Severity, c.Title = critical, "The dead-letter queue is full"
	}
	c.Fixes = deadLetterFixes(t.row.Buffered, Selection{All: true})
	if t.maySpread {
		c.Fixes[0].Label, c.Fixes[1].Label = "Replay all dead letters", "Purge all dead letters"
	}
	return c
}

func (t trouble) name() string {
	row, owner := t.row, ""
	if row.ClientID != "" {
		owner = " of " + quoted(row.ClientID)
	}
	switch {
	case row.Kind == "queue":
		return "queue " + quoted(row.Name)
	case row.Kind == "group":
		return "shared group " + quoted(row.Name)
	case row.Kind == "link":
		return "outbox of the link " + quoted(row.Name)
	case row.Kind == "session":
		return "session" + owner
	case row.Durable:
		return "durable subscription " + quoted(row.Name) + owner
	}
	return "subscription" + owner
}

// destinations names where its messages are published.
func (t trouble) destinations() string {
	switch row := t.row; {
	case row.Kind == "link":
		return "its out rules"
	case len(row.Topics) > 0:
		return shortened(strings.Join(row.Topics, ", "))
	case row.Kind == "queue":
		return shortened(convert.Standard.Destination(row.Filter))
	case topic.IsShared(row.Filter):
		_, filter, _ := topic.SplitShared(row.Filter) // the engine has checked it
		return shortened(filter)
	}
	return shortened(t.row.Filter)
}

// limit returns the key of the one that it has reached, or is nearest to. A reason names the key at a fixed place, where
// no client's text can be.
func (t trouble) limit() string {
	switch row := t.row; {
	case strings.HasSuffix(t.Reason, "(max_direct_bytes)"):
		return "max_direct_bytes"
	case strings.HasSuffix(t.Reason, "(quota)"):
		return "its quota"
	case strings.HasSuffix(t.Reason, "among the largest"):
		return "limits.max_memory"
	case t.Problem == manage.Slowing:
		return "thresholds"
	case float64(row.BufferedBytes)/float64(row.MaxBytes) > float64(row.Buffered)/float64(row.MaxMessages):
		return "max_bytes"
	}
	return "max_messages"
}

func (t trouble) state() string {
	row := t.row
	holds := "It holds " + counted(row.Buffered, "message")
	switch limit := t.limit(); limit {
	case "max_direct_bytes":
		return "Its client reads more slowly than messages come (max_direct_bytes)."
	case "max_messages":
		holds += fmt.Sprintf(" (max_messages: %d)", row.MaxMessages)
	case "max_bytes":
		holds += fmt.Sprintf(" of %s in all (max_bytes: %s)", size(row.BufferedBytes), size(row.MaxBytes))
	case "its quota", "limits.max_memory":
		holds += ", and " + limit + " is used up"
	}
	switch {
	case row.Kind == "link":
		return holds + "."
	case row.Consumers == 0:
		return holds + ", and has no consumer."
	case row.InFlight > 0:
		return fmt.Sprintf("%s, and its consumers have yet to acknowledge %s.", holds, counted(row.InFlight, "message"))
	}
	return holds + "."
}

func (t trouble) advice(fixes []fix) string {
	ways := []string{"Speed up its consumer", "raise " + t.limit()}
	if t.row.Kind == "link" {
		ways[0] = "See that the link is connected and keeps up"
	} else if t.row.Consumers == 0 {
		ways[0] = "Start its consumer"
	}
	for _, f := range fixes {
		verb, _, _ := strings.Cut(strings.ToLower(f.Label), " ")
		ways = append(ways, verb+" it")
	}
	last := len(ways) - 1
	return strings.Join(ways[:last], ", ") + ", or " + ways[last] + "."
}

// fixes leaves a replay out, since it would find no room yet.
func (t trouble) fixes() (fixes []fix) {
	row, path := t.row, Prefix+"/subscriptions/"+t.row.ID
	if row.Kind == "queue" {
		path = Prefix + "/queues/" + row.ID
	}
	if waiting := row.Buffered - row.InFlight; waiting > 0 {
		messages := counted(waiting, "message")
		if t.maySpread {
			messages = "all waiting messages"
		}
		fixes = append(fixes, fix{Label: "Purge " + messages, Method: http.MethodPost, Path: path + "/purge", Destructive: true,
			Confirm: fmt.Sprintf("The %s loses %s for good. Those in flight stay.", t.name(), messages)})
	}
	isStuck := row.Consumers > 0 && (t.limit() == "max_direct_bytes" || row.InFlight == row.Buffered)
	switch isOwn := !row.Shared && row.Kind != "link"; {
	case isOwn && !row.Durable && row.Consumers > 0: // its id is surer than a client id, which it may lack or share
		return append(fixes, fix{Label: "Disconnect the client", Method: http.MethodDelete, Path: path, Destructive: true,
			Confirm: fmt.Sprintf("The %s ends with its connection, and what it has not been given is lost to it.", t.name())})
	case isOwn && isStuck && isPlainClientID(row.ClientID):
		fixes = append(fixes, fix{Label: "Disconnect the client", Method: http.MethodPost, Destructive: true,
			Path:    Prefix + "/clients/" + url.PathEscape(row.ClientID) + "/disconnect",
			Confirm: fmt.Sprintf("The client %s is disconnected. It keeps its Guaranteed messages, and misses the Direct ones.", quoted(row.ClientID))})
	}
	if !row.Declared { // or it would be there again at once
		fixes = append(fixes, fix{Label: "Delete it", Method: http.MethodDelete, Path: path, Destructive: true,
			Confirm: fmt.Sprintf("The %s is deleted with all its messages, and its consumers are disconnected.", t.name())})
	}
	return fixes
}

// isPlainClientID reports whether a route for a client id is sure to reach that client: browsers remove dots from a path,
// and the ids of connections and sessions come first.
func isPlainClientID(id string) bool {
	return strings.Trim(id, ".") != "" && !strings.HasPrefix(id, "connection.") && !strings.HasPrefix(id, "session.") && len(id) <= 1000
}
