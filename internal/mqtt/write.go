package mqtt

import (
	"errors"

	"pontoon/internal/door"
	"pontoon/internal/mqtt/packet"
	"pontoon/internal/socket"
)

// Ping implements socket.Protocol.
func (c *client) Ping() []byte { return packet.Pingresp }

// Write implements socket.Protocol.
func (c *client) Write(out *socket.Output, event *door.Event) {
	if event.Kind == door.KindDelivery {
		c.deliver(out, event)
		return
	}
	switch event.Op {
	case door.OpAttach:
		out.Bytes, c.connack = append(out.Bytes, c.connack...), nil
	case door.OpPublish:
		c.answered(1, event)
		c.writeAck(out, packet.TypePuback, event, packet.NoMatchingSubscribers)
	case door.OpPublishOnce:
		if event.Outcome.Err != nil {
			c.answered(2, event)
		}
		c.writeAck(out, packet.TypePubrec, event, packet.NoMatchingSubscribers)
	case door.OpRelease:
		c.answered(2, event)
		c.writeAck(out, packet.TypePubcomp, event, packet.PacketIDNotFound)
	case door.OpReceived:
		c.writeAck(out, packet.TypePubrel, event, packet.PacketIDNotFound)
	case door.OpSubscribe:
		c.writeSuback(out, packet.TypeSuback, event)
	case door.OpUnsubscribe:
		c.writeSuback(out, packet.TypeUnsuback, event)
	default: // no other request of this package asks for a reply
	}
}

// answered gives the client back one publish of its quota, which only MQTT 5 has.
func (c *client) answered(qos uint8, event *door.Event) {
	if c.encoder.Version == packet.V5 {
		c.quota.giveBack(qos, uint16(event.PacketID))
	}
}

func (c *client) writeAck(out *socket.Output, t packet.Type, event *door.Event, ifMissing packet.Code) {
	code := packet.Success
	if err := event.Outcome.Err; err != nil {
		code = codesOf(err).publish
	} else if event.Outcome.Missing {
		code = ifMissing
	}
	out.Bytes = c.encoder.Ack(out.Bytes, t, uint16(event.PacketID), code, c.reason(event.Outcome.Err))
}

func (c *client) writeSuback(out *socket.Output, t packet.Type, event *door.Event) {
	codes := make([]byte, len(event.Outcome.Parts))
	var refusal error
	for i, part := range event.Outcome.Parts {
		switch {
		case part.Err != nil:
			codes[i], refusal = byte(codesOf(part.Err).subscribe), part.Err
		case part.Missing:
			codes[i] = byte(packet.NoSubscriptionExisted)
		default:
			codes[i] = part.QoS
		}
	}
	if refusal != nil && t == packet.TypeSuback && c.encoder.Version == packet.V31 {
		// MQTT 3.1 has no code for failure.
		c.conn.SubmitNow(door.Request{Op: door.OpDetach, Parting: &door.Parting{Cause: refusal}})
		return
	}
	out.Bytes = c.encoder.Suback(out.Bytes, t, uint16(event.PacketID), codes, c.reason(refusal))
}

// reason returns the reason string of an acknowledgement, if the client wants one (MQTT-3.1.2-29).
func (c *client) reason(err error) string {
	if err == nil || !c.wantsProblemInfo {
		return ""
	}
	return err.Error()
}

// Farewell implements socket.Protocol.
func (c *client) Farewell(out *socket.Output, _ string, cause error) {
	switch {
	case cause == nil:
	case c.conn.Welcomed():
		out.Bytes = c.encoder.Disconnect(out.Bytes, codesOf(cause).disconnect, cause.Error())
	default: // MQTT-3.14.0-1: no DISCONNECT before a CONNACK that accepts
		out.Bytes = c.encoder.Connack(out.Bytes, false, codesOf(cause).connect, nil, cause.Error())
	}
}

// codes are the reason codes for one cause, in each packet that can carry it.
type codes struct{ connect, publish, subscribe, disconnect packet.Code }

func same(code packet.Code) codes { return codes{code, code, code, code} }

var refusalCodes = map[door.Cause]codes{
	door.Full:          same(packet.QuotaExceeded),
	door.BadTopic:      {packet.TopicNameInvalid, packet.TopicNameInvalid, packet.TopicFilterInvalid, packet.TopicNameInvalid},
	door.NeedsStore:    {packet.QoSNotSupported, packet.ImplementationSpecific, packet.ImplementationSpecific, packet.QoSNotSupported},
	door.TooLarge:      same(packet.ImplementationSpecific),
	door.Invalid:       same(packet.ImplementationSpecific),
	door.NoSubscribers: same(packet.ImplementationSpecific),
	door.Removed:       {disconnect: packet.AdministrativeAction},
	door.Unavailable:   {connect: packet.ServerUnavailable, disconnect: packet.UnspecifiedError},
	door.Busy:          {connect: packet.ServerBusy, disconnect: packet.ServerBusy},
	door.ShuttingDown:  {connect: packet.ServerUnavailable, disconnect: packet.ServerShuttingDown},
	door.TakenOver:     {connect: packet.UnspecifiedError, disconnect: packet.SessionTakenOver},
	door.TimedOut:      {connect: packet.UnspecifiedError, disconnect: packet.KeepAliveTimeout},
	door.BadLogin:      {packet.BadLogin, packet.NotAuthorized, packet.NotAuthorized, packet.NotAuthorized},
	door.NotAuthorized: same(packet.NotAuthorized),
}

// codesOf never returns success, whatever the error.
func codesOf(err error) codes {
	if fault, ok := errors.AsType[*packet.Error](err); ok {
		return same(fault.Code)
	}
	c := refusalCodes[door.CauseOf(err)]
	const least = packet.UnspecifiedError
	return codes{max(c.connect, least), max(c.publish, least), max(c.subscribe, least), max(c.disconnect, least)}
}
