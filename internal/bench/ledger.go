package bench

import "math/bits"

// sequence numbers the messages of one publisher, from 0.
type sequence uint64

// ring has a bit for each recent sequence. Its length is a power of two.
type ring []uint64

func (r ring) word(s sequence) int { return int(s / 64 & sequence(len(r)-1)) }
func (r ring) has(s sequence) bool { return r[r.word(s)]>>(s%64)&1 != 0 }
func (r ring) set(s sequence)      { r[r.word(s)] |= 1 << (s % 64) }

// audience is those who should get each message once between them: one subscriber of a topic, or
// all of a queue.
type audience struct {
	seen ring
	// front is the first message that the publisher still waits for them to get.
	front sequence
}

// ledger follows the messages of one publisher in a fixed space. It remembers a horizon of them, and
// one that is still missing as it is forgotten is lost. If that one comes after all, it is also out
// of order, since it can no longer be told from a duplicate.
type ledger struct {
	Counts
	direct, competing bool
	// The messages from oldest up to next are remembered. All before unanswered have an answer.
	oldest, unanswered, next sequence
	// owed are those that must arrive: the acknowledged, or all if they are Direct.
	answered, owed ring
	audiences      []audience
	// expected is, by subscriber, one past the latest message that it got.
	expected []sequence
}

// newLedger remembers at least horizon messages, which must be more than can be unanswered.
func newLedger(horizon, subscribers int, direct, competing bool) *ledger {
	words := 1 << bits.Len(uint(horizon+63)/64)
	l := &ledger{direct: direct, competing: competing, answered: make(ring, words), owed: make(ring, words),
		expected: make([]sequence, subscribers)}
	if competing {
		subscribers = 1
	}
	for range subscribers {
		l.audiences = append(l.audiences, audience{seen: make(ring, words)})
	}
	return l
}

// publish enters the next message.
func (l *ledger) publish() {
	if l.next-l.oldest == sequence(len(l.owed))*64 {
		l.forget()
	}
	if l.direct {
		l.owed.set(l.next)
		l.unanswered++
	}
	l.next++
	l.Published++
}

// forget makes room for 64 messages.
func (l *ledger) forget() {
	word := l.owed.word(l.oldest)
	l.oldest += 64
	for i := range l.audiences {
		a := &l.audiences[i]
		l.Lost += uint64(bits.OnesCount64(l.owed[word] &^ a.seen[word]))
		a.seen[word], a.front = 0, max(a.front, l.oldest)
	}
	l.owed[word], l.answered[word] = 0, 0
}

func packetID(s sequence) uint16 { return uint16(s%packetIDs) + 1 }

// answer enters an acknowledgement or a refusal, and reports whether a message awaited it.
func (l *ledger) answer(id uint16, accepted bool) bool {
	s := l.unanswered + (sequence(id)+packetIDs-sequence(packetID(l.unanswered)))%packetIDs
	if id == 0 || s >= l.next || l.answered.has(s) {
		return false
	}
	if l.answered.set(s); accepted {
		l.owed.set(s)
		l.Acknowledged++
	} else {
		l.Refused++
	}
	for l.unanswered < l.next && l.answered.has(l.unanswered) {
		l.unanswered++
	}
	return true
}

// deliver enters the arrival of a message that was published, and reports whether it is the first.
func (l *ledger) deliver(subscriber int, s sequence) bool {
	a := &l.audiences[min(subscriber, len(l.audiences)-1)]
	switch {
	case s < l.oldest:
		l.OutOfOrder++
		return false
	case a.seen.has(s):
		l.Duplicated++
		return false
	case s < l.expected[subscriber]:
		l.OutOfOrder++
	default:
		l.expected[subscriber] = s + 1
	}
	a.seen.set(s)
	l.Delivered++
	if !l.competing { // in a queue, the messages before it may be on their way to a slower subscriber
		a.front = max(a.front, s+1)
	}
	return true
}

// lead returns how far the publisher is ahead of its slowest subscriber. Nobody waits for a refused message.
func (l *ledger) lead() int {
	slowest := l.next
	for i := range l.audiences {
		a := &l.audiences[i]
		for a.front < l.next && (a.seen.has(a.front) || a.front < l.unanswered && !l.owed.has(a.front)) {
			a.front++
		}
		slowest = min(slowest, a.front)
	}
	return int(l.next - slowest)
}

// skipGaps stops waiting for the messages that a later one has overtaken. They are still owed.
func (l *ledger) skipGaps() {
	for subscriber, expected := range l.expected {
		a := &l.audiences[min(subscriber, len(l.audiences)-1)]
		a.front = max(a.front, expected)
	}
}

// missing returns how many deliveries of remembered messages are owed.
func (l *ledger) missing() (count uint64) {
	for _, a := range l.audiences {
		for word, owed := range l.owed {
			count += uint64(bits.OnesCount64(owed &^ a.seen[word]))
		}
	}
	return count
}
