package routing

import (
	"bytes"
	"crypto/sha256"

	"github.com/tidwall/btree"

	"pontoon/internal/entry"
	"pontoon/internal/message"
)

const (
	dedupMemoryBytes = 96
	// maxForgottenPerTick spreads the end of a burst of ids over several holds of the lock.
	maxForgottenPerTick = 32 << 10
)

// dedup remembers the dedup-ids that destinations have accepted, each as a hash of fixed size.
type dedup struct {
	untilMs map[entry.DedupKey]int64
	byTime  *btree.BTreeG[entry.Dedup]
}

func newDedup() dedup {
	return dedup{map[entry.DedupKey]int64{}, btree.NewBTreeGOptions(func(a, b entry.Dedup) bool {
		return a.UntilMs < b.UntilMs || a.UntilMs == b.UntilMs && bytes.Compare(a.Key[:], b.Key[:]) < 0
	}, btree.Options{NoLocks: true})}
}

// planDedup finds out whether a send is a repeat, or has an id to remember.
func (e *Engine) planDedup(d *draft, from *origin, p *sendPlan) error {
	id, _ := p.message.User(message.DedupProperty)
	window := p.route.settings.DedupWindow
	if id == "" || window == 0 || from.again || from.whole {
		return nil
	}
	sum := sha256.Sum256([]byte(p.message.Topic + "\x00" + id))
	key := entry.DedupKey(sum[:])
	atMs, windowMs, knownUntilMs := e.nowMs, max(window.Milliseconds(), 1), e.dedup.untilMs[key]
	if from.crossing != nil { // what counts is when it was accepted, however long it has been on its way
		if atMs = p.message.TimestampMs; atMs <= knownUntilMs-2*windowMs {
			return nil
		}
	}
	if p.repeat = knownUntilMs > atMs || d.dedupKeys[key]; p.repeat {
		return nil
	}
	if p.dedup = (entry.Dedup{Key: key, UntilMs: atMs + windowMs}); d.several {
		if d.dedupKeys == nil {
			d.dedupKeys = map[entry.DedupKey]bool{}
		}
		d.dedupKeys[key] = true
	}
	if from.will || from.crossing != nil {
		return nil
	}
	return e.admitState(e.hasStore())
}

func (e *Engine) remember(id entry.Dedup) {
	if e.addDedup(id); e.hasStore() {
		e.write().Dedup(id)
	}
}

func (e *Engine) addDedup(id entry.Dedup) {
	if untilMs, known := e.dedup.untilMs[id.Key]; known {
		e.forget(entry.Dedup{Key: id.Key, UntilMs: untilMs})
	}
	e.dedup.untilMs[id.Key] = id.UntilMs
	e.dedup.byTime.Set(id)
	e.countDedup(+1)
}

// forget writes no entry, since the one that there is has its time.
func (e *Engine) forget(id entry.Dedup) {
	delete(e.dedup.untilMs, id.Key)
	e.dedup.byTime.Delete(id)
	e.countDedup(-1)
}

func (e *Engine) forgetOld() {
	for range maxForgottenPerTick {
		oldest, found := e.dedup.byTime.Min()
		if !found || oldest.UntilMs > e.nowMs {
			return
		}
		e.forget(oldest)
	}
}

func (e *Engine) countDedup(sign int64) {
	e.usage.indexBytes += sign * dedupMemoryBytes
	e.usage.stateBytes += sign * entryBytes
}
