package backup

import (
	"fmt"
	"strings"
	"time"

	"pontoon/internal/journal"
	"pontoon/internal/message"
)

// Report says what damage has cost, as far as what is left can tell.
type Report struct {
	Gaps   []Gap
	Losses []Loss
	// Retained has the topics whose retained messages are lost.
	Retained []string
	Kept     Summary
}

// Gap is a gap in the journal, with what is known of the time that it covers.
type Gap struct {
	journal.Gap
	// HeldChanges says that no later checkpoint states again what happened in it.
	HeldChanges bool
	// InCheckpoint says that it may have held the only word of things that are older.
	InCheckpoint bool
	// Previous and Next are the stored messages on its two sides. Each is zero if there is none.
	Previous, Next Landmark
}

// Landmark is a message and the time at which the gateway accepted it.
type Landmark struct {
	ID     message.ID
	TimeMs int64
}

// Loss is what one backlog has lost.
type Loss struct {
	Holder string
	// Known counts the messages that it held and that cannot be read. Estimated counts those that it
	// took in a gap.
	Known, Estimated int
	// Orphans counts the messages of a backlog whose name is lost, which go to Queue.
	Orphans int
	Queue   string
}

// String returns the report as lines for an operator.
func (r *Report) String() string {
	var text strings.Builder
	for _, gap := range r.Gaps {
		text.WriteString(gap.String())
	}
	for _, loss := range r.Losses {
		if loss.Estimated > 0 {
			fmt.Fprintf(&text, "Lost: about %s of %s\n", counted(loss.Known+loss.Estimated, "message"), loss.Holder)
		} else if loss.Known > 0 {
			fmt.Fprintf(&text, "Lost: %s of %s\n", counted(loss.Known, "message"), loss.Holder)
		}
		if loss.Orphans > 0 {
			fmt.Fprintf(&text, "Moved: %s of %s, to the queue %s\n", counted(loss.Orphans, "message"), loss.Holder, loss.Queue)
		}
	}
	for _, name := range r.Retained {
		fmt.Fprintf(&text, "Lost: the retained message of %.200q\n", name)
	}
	if !r.lostAnything() {
		text.WriteString("Nothing that the gateway still needed is lost.\n")
	}
	fmt.Fprintf(&text, "Whole: %v\n", r.Kept)
	return text.String()
}

// lostAnything reports whether the damage has touched more than dead bytes.
func (r *Report) lostAnything() bool {
	for _, gap := range r.Gaps {
		if gap.HeldChanges {
			return true
		}
	}
	return len(r.Losses)+len(r.Retained) > 0
}

func (g Gap) String() string {
	records := counted(int(g.Records), "record")
	where := fmt.Sprintf("%s, up to %d bytes, at position %d", records, g.To-g.From, g.From)
	if g.To == 0 {
		where = fmt.Sprintf("at least %s, from position %d to the end", records, g.From)
	} else if g.From == 0 {
		where = fmt.Sprintf("%s, from the start to position %d", records, g.To)
	}
	if !g.HeldChanges {
		return fmt.Sprintf("Unreadable: %s. Only the messages stored there are affected.\n", where)
	}
	var when []string
	if g.Previous.TimeMs != 0 {
		when = append(when, "after "+g.Previous.String())
	}
	if g.Next.TimeMs != 0 {
		when = append(when, "before "+g.Next.String())
	}
	if when != nil {
		where += ",\n  written " + strings.Join(when, " and ")
	}
	text := fmt.Sprintf("Unreadable: %s.\n  Messages, sessions and subscriptions that were new then are lost. What was consumed or deleted then may be back.\n", where)
	if g.InCheckpoint {
		text += "  It held part of a checkpoint, so sessions, subscriptions, queues, pauses and retained topics of ANY AGE may be lost too.\n"
	}
	return text
}

func (l Landmark) String() string {
	return fmt.Sprintf("%s (message %v)", time.UnixMilli(l.TimeMs).UTC().Format("2006-01-02T15:04:05.000Z"), l.ID)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
