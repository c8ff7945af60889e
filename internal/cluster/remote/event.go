package remote

import (
	"errors"
	"fmt"

	"pontoon/internal/door"
	"pontoon/internal/fields"
)

// outcomeDone spares most replies an allocation.
var outcomeDone = &door.Outcome{}

func appendEvent(to []byte, e *door.Event, attachment uint64, shared *sentMessages) []byte {
	to = fields.AppendUint(fields.AppendUint(fields.AppendUint(to, e.Kind), e.Op), e.QoS)
	to = fields.AppendUint(fields.AppendUint(fields.AppendUint(to, e.PacketID), e.Attempt), e.Consumer)
	to = fields.AppendText(fields.AppendUint(to, e.Tag), e.Receipt)
	to = fields.AppendUint(to, fields.Flags(e.Retain, e.Gap, e.Message != nil, e.SubscriptionIDs != nil, e.Outcome != nil))
	if e.Message != nil {
		to = shared.append(to, e.Message)
	}
	if e.SubscriptionIDs != nil {
		to = fields.AppendUint(to, len(*e.SubscriptionIDs))
		for _, id := range *e.SubscriptionIDs {
			to = fields.AppendUint(to, id)
		}
	}
	if e.Outcome != nil {
		to = appendOutcome(to, e.Outcome, attachment)
	}
	return to
}

// event reads one. kept returns the client's own error for a token, or nil.
func (d *decoder) event(shared *receivedMessages, kept func(errorToken) error) door.Event {
	e := door.Event{
		Kind: door.Kind(d.Uint()), Op: door.Op(d.Uint()), QoS: uint8(d.Uint()), PacketID: door.PacketID(d.Uint()),
		Attempt: uint16(d.Uint()), Consumer: door.ConsumerID(d.Uint()), Tag: door.Tag(d.Uint()), Receipt: d.Text(),
	}
	var hasMessage, hasIDs, hasOutcome bool
	if d.Flags(&e.Retain, &e.Gap, &hasMessage, &hasIDs, &hasOutcome); hasMessage {
		e.Message = shared.read(d)
	}
	if hasIDs {
		e.SubscriptionIDs = new(readList(d, func() uint32 { return uint32(d.Uint()) }))
	}
	if hasOutcome {
		e.Outcome = outcomeDone
		if o := d.outcome(kept, false); o.Err != nil || o.Missing || o.Looped || o.QoS != 0 || o.Parts != nil {
			e.Outcome = new(o)
		}
	}
	if e.Kind == door.KindDelivery && !hasMessage || (e.Kind == door.KindReply || e.Kind == door.KindEnd) && !hasOutcome {
		d.fail(fmt.Errorf("an event of kind %d is incomplete", e.Kind))
	}
	return e
}

func appendOutcome(to []byte, o *door.Outcome, attachment uint64) []byte {
	if to = fields.AppendUint(fields.AppendUint(to, o.QoS), fields.Flags(o.Missing, o.Looped, o.Err != nil, len(o.Parts) > 0)); o.Err != nil {
		to = appendEngineError(to, o.Err, attachment)
	}
	if len(o.Parts) > 0 {
		to = fields.AppendUint(to, len(o.Parts))
		for i := range o.Parts {
			to = appendOutcome(to, &o.Parts[i], attachment)
		}
	}
	return to
}

func (d *decoder) outcome(kept func(errorToken) error, isPart bool) door.Outcome {
	o := door.Outcome{QoS: uint8(d.Uint())}
	var hasErr, hasParts bool
	if d.Flags(&o.Missing, &o.Looped, &hasErr, &hasParts); hasErr {
		token, err := d.error()
		if o.Err = kept(token); o.Err == nil {
			o.Err = err
		}
	}
	if hasParts && isPart {
		d.fail(errors.New("a part of an outcome has parts"))
	} else if hasParts {
		o.Parts = readList(d, func() door.Outcome { return d.outcome(kept, true) })
	}
	return o
}
