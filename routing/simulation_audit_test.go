package routing

import (
	"fmt"
	"slices"

	"pontoon/internal/message"
	"pontoon/internal/topic"
	"pontoon/routing/internal/records"
)

// censusItem is an item that the engine holds.
type censusItem struct {
	*item
	backlog *backlog
	where   whereabouts
	message *ledgerMessage
	copy    *ledgerCopy // nil if the ledger does not follow it
}

func (i censusItem) String() string {
	return fmt.Sprintf("%s, %s in the %v", i.message.name, i.where, i.backlog)
}

func (c *crowd) backlogs() (all []*backlog) {
	all = c.sessions.Values()
	for _, s := range c.listed.Values() {
		if !s.backlog.Session {
			all = append(all, s.backlog)
		}
	}
	return all
}

// census reads all that the engine holds.
func (c *crowd) census() (items []censusItem) {
	var wanted []*records.Record
	for _, b := range c.backlogs() {
		for it, where := range b.itemsAfter(0) {
			items, wanted = append(items, censusItem{item: it, backlog: b, where: where}), append(wanted, it.record)
			if it.record.Message == nil {
				c.met["cold body"]++
			}
		}
	}
	messages := c.messagesOf(wanted)
	for i := range items {
		it := &items[i]
		id := it.notes.via.id
		if loan := it.notes.Loan; loan != nil {
			id = c.destinationID(loan.Name) // also if that has been deleted since
		}
		if it.message, it.copy = c.identify(c.view(it.item, messages[i]), id); it.is(flagReleased) {
			it.copy = nil // its consumer has it, and only PUBCOMP is missing
		}
	}
	return items
}

func (c *crowd) messagesOf(wanted []*records.Record) []*message.Message {
	messages, err := c.finishReading(c.beginReading(wanted))
	if err != nil {
		c.Fatalf("%v", err)
	}
	return messages
}

// doom excuses the copies that a destination holds as it is deleted, which nothing counts.
func (c *crowd) doom(d *destination) {
	for _, it := range c.census() {
		if it.copy != nil && it.notes.via.id == d.id {
			it.copy.doomed = true
		}
	}
}

func (c *crowd) watchTallies() {
	for _, s := range c.listed.Values() {
		if _, known := c.tallies[s]; !known && (c.destinationWith(s.id) != nil || s.backlog == c.deadLetters.queue) {
			c.tallies[s] = tally{}
		}
	}
}

// mayDrop reports whether a rule or an operator can have dropped a copy, and whether it can have
// been missed.
func (c *crowd) mayDrop(copied *ledgerCopy) (dropped, missed bool) {
	m, d := copied.message, copied.destination
	own, published, letters := c.config.AttributesFor(d.filter), c.config.AttributesFor(m.topic), c.config.DeadLetter
	if d.isQueue() {
		published = c.config.CopyAttributes(m.topic, d.filter)
	}
	expired := m.expiresMs <= c.now.UnixMilli()
	discardsExpired := own.ExpirationPolicy != "redirect" || own.StrictOrder || published.StrictOrder ||
		len(letters.Rules) > 0 && letters.Rules[len(letters.Rules)-1].Action == "discard"
	dropped = own.MaxMessagesBehavior == "discard_old" || expired && discardsExpired || d.purged || c.lettersPurged ||
		!letters.Enabled && own.ErrorDestination == ""
	return dropped, m.level.Persistent() && published.PMsgDlv == "allavail" && !topic.IsQueue(m.topic)
}

// resolveDoubts finds out what has become of the requests that a crash has left unanswered.
func (c *crowd) resolveDoubts() {
	wouldShow := func(m *ledgerMessage) bool {
		return slices.ContainsFunc(m.copies, func(copied *ledgerCopy) bool {
			dropped, missed := c.mayDrop(copied)
			return !dropped && !missed && !copied.doomed
		})
	}
	for _, ch := range c.doubts {
		switch {
		case slices.ContainsFunc(ch.sends, func(m *ledgerMessage) bool { return m.seen }):
			c.confirm(ch)
			c.met["unanswered and stored"]++
		case slices.ContainsFunc(ch.sends, wouldShow):
			c.undo(ch)
			c.met["unanswered and not stored"]++
		default:
			c.undo(ch)
			for _, m := range ch.sends {
				m.doubtful = true
			}
			for _, d := range ch.acks {
				if d.copy != nil {
					d.copy.excused = true
				}
			}
		}
	}
	c.doubts = nil
}

// losses are the copies of a destination that an audit finds to have gone without being consumed.
type losses struct{ all, unexcused, missable int }

// audit checks, when there is no connection, that each copy of each accepted message is in exactly
// one place: consumed, held, or dropped by a rule and counted. After a crash the counts may be too
// high, since what was dropped last is back.
func (c *crowd) audit(exact bool) {
	held := map[*ledgerCopy]censusItem{}
	for _, it := range c.census() {
		it.message.seen = true
		if first, twice := held[it.copy]; twice {
			c.Fatalf("%v is there twice: %v, and %v", it.copy, first, it)
		} else if it.copy != nil {
			held[it.copy] = it
		}
	}
	for _, chore := range c.chores { // which may have all that is left of a group that the restart has ended
		for _, m := range c.messagesOf(chore.records) {
			c.messages[nameOf(m)].seen = true
		}
	}
	c.resolveDoubts()
	for copied, it := range held {
		if copied.consumed || copied.gone || copied.taken && exact {
			c.Fatalf("%v was over and done with, and yet there is %v", copied, it)
		}
	}
	lost := map[*destination]losses{}
	c.unsettled = slices.DeleteFunc(c.unsettled, func(m *ledgerMessage) bool {
		if m.state == messagePending {
			c.Fatalf("%s was never answered", m.name)
		}
		settled := true
		for _, copied := range m.copies {
			if _, found := held[copied]; found {
				settled = false
			} else if m.state == messageAccepted && !copied.consumed && !copied.gone {
				lost[copied.destination] = c.addLoss(lost[copied.destination], copied)
			}
			copied.taken, copied.excused = false, false
		}
		return settled
	})
	c.checkCounts(lost, exact)
}

func (c *crowd) addLoss(l losses, copied *ledgerCopy) losses {
	if copied.gone = true; copied.taken {
		return l
	}
	if l.all++; copied.excused || copied.doomed || copied.message.doubtful {
		return l
	}
	dropped, missed := c.mayDrop(copied)
	if !dropped && !missed {
		c.Fatalf("%v is lost: no rule lets it be dropped", copied)
	} else if missed {
		l.missable++
	}
	l.unexcused++
	c.met["dropped by a rule"]++
	return l
}

func (c *crowd) checkCounts(lost map[*destination]losses, exact bool) {
	since := map[string]tally{}
	for s, before := range c.tallies {
		sum := since[s.id]
		sum.discarded += s.discarded - before.discarded
		sum.expired += s.expired - before.expired
		sum.rejected += s.rejected - before.rejected
		since[s.id] = sum
	}
	letters := int(since["queue.DLQ"].discarded)
	for _, d := range c.destinations {
		l, counted := lost[d], since[d.id]
		least := int(counted.discarded)
		if c.config.AttributesFor(d.filter).ExpirationPolicy != "redirect" {
			least += int(counted.expired)
		}
		letters -= max(l.unexcused-int(counted.discarded+counted.expired)-min(l.missable, int(counted.rejected)), 0)
		if d.purged = false; letters < 0 || exact && l.all < least {
			c.Fatalf("%s has lost %+v, and counts %+v", d.id, l, counted)
		}
	}
	clear(c.tallies)
	c.watchTallies()
	for s := range c.tallies {
		c.tallies[s] = s.tally
	}
	c.lettersPurged = false
}

func (c *crowd) checkLimits() {
	for _, d := range c.destinations {
		if s, _ := c.listed.Get(d.id); s.buffered > int64(s.settings.MaxMessages) && !s.settings.discardsOld {
			c.Fatalf("%s holds %d messages, over its limit of %d", s.id, s.buffered, s.settings.MaxMessages)
		}
	}
}

// checkAtRest checks that nothing waits which could be delivered, and that the accounts add up.
func (c *crowd) checkAtRest() {
	c.rest(func() {
		buffered, inFlight := map[*subscription]int64{}, map[*subscription]int64{}
		for _, it := range c.census() {
			c.checkNotOverlooked(it)
			buffered[it.notes.via]++
		}
		flights := map[*window]int{}
		for _, conn := range c.connections.Values() {
			for k := range conn.allConsumers() {
				flights[&k.windows.acked] += 0
				flights[&k.windows.auto] += 0
				for f := k.oldest; f != nil; f = f.newer {
					flights[k.windowFor(f.level)]++
					inFlight[f.notes.via]++
				}
			}
		}
		for w, count := range flights {
			if w.flights != count || count == 0 && w.bytes != 0 {
				c.Fatalf("a window with %d flights is %+v", count, w)
			}
		}
		for _, s := range c.listed.Values() {
			if s.buffered != buffered[s] || s.inFlight != inFlight[s] || s.buffered == 0 && s.bufferedBytes != 0 {
				c.Fatalf("%s has %d messages, %d in flight, and counts %+v", s.id, buffered[s], inFlight[s], s.tally)
			}
		}
		c.checkBrowsersFinished()
	})
}

func (c *crowd) checkNotOverlooked(it censusItem) {
	b, nowMs := it.backlog, c.now.UnixMilli()
	if it.where == isDelayed && it.notes.NotBeforeMs <= nowMs && !c.expired(it.item) {
		c.Fatalf("%v, and its time has come", it)
	}
	for a := range b.aside.From(0) {
		if it.where == isWaiting && (*a).is(flagStrict) && (*a).notes.Failures > 0 && (*a).whereabouts() == isDelayed {
			return
		}
	}
	for _, k := range b.consumers {
		wants := !k.left && !k.browses && (k.member == nil || !b.sharing.shutsOut(k) && (k.member.Selector == nil || it.message.red))
		if it.where == isWaiting && wants && k.windows.acked.hasRoom() && k.windows.auto.hasRoom() && !c.expired(it.item) {
			c.Fatalf("%v, although %s has room for it", it, k.conn.clientID)
		}
	}
}

func (c *crowd) checkBrowsersFinished() {
	for _, link := range c.links {
		for _, k := range link.consumers {
			if k.Browse && k.started && !k.cancelled && !k.finished {
				c.Fatalf("%s was never told that it has browsed all of %s", link.client.name, k.Filter)
			}
		}
	}
}

// checkWaitsEnd checks that what is unanswered at rest is answered within send_timeout.
func (c *crowd) checkWaitsEnd() {
	var waiting []*change
	for _, link := range c.links {
		waiting = append(waiting, link.awaiting[:min(len(link.awaiting), 1)]...)
	}
	if len(waiting) == 0 {
		return
	}
	c.now = c.now.Add(crowdSendTimeout)
	c.rest(func() {
		for _, link := range c.links {
			if len(link.awaiting) > 0 && slices.Contains(waiting, link.awaiting[0]) {
				c.Fatalf("%s has waited for longer than send_timeout", link.client.name)
			}
		}
	})
	c.met["waited in vain"]++
}
