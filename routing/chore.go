package routing

import (
	"fmt"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/routing/internal/records"
)

// About the most that the chores of one step, or one piece of an operator's request, look at.
const (
	maxChoreMessages = 1024
	maxChoreBytes    = 512 << 10
)

// chore is work that is too long for the request that caused it, or that needs messages which may
// be only in the journal. Chores run between commits, in order.
type chore struct {
	records []*records.Record
	do      func([]*message.Message)
}

// later queues a chore, which runs under the lock with the messages of the records.
func (e *Engine) later(wanted []*records.Record, do func([]*message.Message)) {
	for _, record := range wanted {
		e.records.Hold(record)
	}
	e.chores = append(e.chores, chore{wanted, do})
	e.hasChores.Store(true)
}

func (e *Engine) doChores() error {
	if !e.hasChores.Load() {
		return nil
	}
	batch, read := e.nextChores()
	messages, err := e.finishReading(read)
	if err != nil {
		return err
	}
	e.lock()
	defer e.unlock()
	for _, c := range batch {
		if e.failure != nil {
			break
		}
		c.do(messages[:len(c.records)])
		messages = messages[len(c.records):]
		for _, record := range c.records {
			e.records.Release(record)
		}
	}
	return e.failure
}

func (e *Engine) nextChores() (batch []chore, read reading) {
	e.lock()
	defer e.unlock()
	var wanted []*records.Record
	for bytes := 0; len(e.chores) > 0 && len(batch)+len(wanted) < maxChoreMessages && bytes < maxChoreBytes; {
		next := e.chores[0]
		e.chores[0], e.chores = chore{}, e.chores[1:]
		batch, wanted = append(batch, next), append(wanted, next.records...)
		for _, record := range next.records {
			bytes += int(record.Size)
		}
	}
	e.hasChores.Store(len(e.chores) > 0)
	return batch, e.beginReading(wanted)
}

// reading is a list of messages, some of which are to be read back from the journal.
type reading struct {
	messages []*message.Message
	refs     []entry.Ref
	lowest   *journal.Position // of those that are to be read; nil if all are at hand
}

// beginReading keeps compaction from dropping the records' positions until finishReading.
func (e *Engine) beginReading(wanted []*records.Record) (r reading) {
	r.messages, r.refs = make([]*message.Message, len(wanted)), make([]entry.Ref, len(wanted))
	for i, record := range wanted {
		r.messages[i], r.refs[i] = record.Message, record.Ref
		if record.Message != nil {
			continue
		} else if r.lowest == nil {
			r.lowest = new(record.At)
			e.compaction.reads[r.lowest] = struct{}{}
		}
		*r.lowest = min(*r.lowest, record.At)
	}
	return r
}

// finishReading is called without the lock. An error has stopped the engine.
func (e *Engine) finishReading(r reading) ([]*message.Message, error) {
	if r.lowest == nil {
		return r.messages, nil
	}
	defer func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.compaction.reads, r.lowest)
	}()
	for i, ref := range r.refs {
		var err error
		if r.messages[i] == nil {
			r.messages[i], err = e.readBack(ref)
		}
		if err != nil {
			return nil, e.fail(fmt.Errorf("read a message back: %w", err))
		}
	}
	return r.messages, nil
}

func (e *Engine) readBack(ref entry.Ref) (*message.Message, error) {
	stored, err := e.options.Journal.Read(ref.At, int(ref.Size))
	if err != nil {
		return nil, err
	}
	return message.ParseStored(stored)
}
