package remote

import (
	"pontoon/internal/door"
	"pontoon/internal/fields"
	"pontoon/internal/policy"
)

func appendTexts(to []byte, texts ...string) []byte {
	for _, text := range texts {
		to = fields.AppendText(to, text)
	}
	return to
}

func appendHello(to []byte, h *door.Hello) []byte {
	to = appendTexts(to, h.ClientID, h.Protocol, h.Listener, h.Address, h.Token, h.Link)
	to = fields.AppendUint(to, h.MaxDirectBytes)
	to = fields.AppendUint(to, fields.Flags(h.AttachesSender, h.StopOnRefusal, h.DeadLettersRefusals,
		h.Client != nil, h.Guest != nil, h.Peer != nil, h.Session != nil))
	if h.Client != nil {
		to = appendClient(to, h.Client)
	}
	if h.Guest != nil {
		to = appendGuest(to, *h.Guest)
	}
	if h.Peer != nil {
		to = fields.AppendUint(fields.AppendUint(to, h.Peer.Member), fields.Flags(h.Peer.Takes))
	}
	if h.Session != nil {
		to = appendSession(to, h.Session)
	}
	return to
}

func (d *decoder) hello() door.Hello {
	h := door.Hello{
		ClientID: d.Text(), Protocol: d.Text(), Listener: d.Text(), Address: d.Text(), Token: d.Text(), Link: d.Text(),
		MaxDirectBytes: int64(d.Uint()),
	}
	var hasClient, hasGuest, hasPeer, hasSession bool
	d.Flags(&h.AttachesSender, &h.StopOnRefusal, &h.DeadLettersRefusals, &hasClient, &hasGuest, &hasPeer, &hasSession)
	if hasClient {
		h.Client = d.client()
	}
	if hasGuest {
		h.Guest = new(d.guest())
	}
	if hasPeer {
		h.Peer = &door.Peer{Member: int(d.Uint())}
		d.Flags(&h.Peer.Takes)
	}
	if hasSession {
		h.Session = d.session()
	}
	return h
}

func appendClient(to []byte, c *policy.Client) []byte {
	to = appendTexts(to, c.User, c.CommonName, c.ClientID, c.Protocol, c.Listener)
	to = appendTexts(fields.AppendUint(to, len(c.Groups)), c.Groups...)
	address, _ := c.Address.MarshalBinary() // it never fails
	return fields.AppendText(fields.AppendUint(to, fields.Flags(c.Certified)), address)
}

func (d *decoder) client() *policy.Client {
	c := &policy.Client{
		User: d.Text(), CommonName: d.Text(), ClientID: d.Text(), Protocol: d.Text(), Listener: d.Text(), Groups: readList(d, d.Text),
	}
	d.Flags(&c.Certified)
	d.fail(c.Address.UnmarshalBinary(d.Bytes()))
	return c
}

func appendGuest(to []byte, g door.Guest) []byte {
	return fields.AppendUint(fields.AppendUint(to, g.Session), g.Generation)
}

func (d *decoder) guest() door.Guest { return door.Guest{Session: d.Uint(), Generation: d.Uint()} }

func appendSession(to []byte, s *door.Session) []byte {
	to = fields.AppendUint(fields.AppendUint(to, s.ExpirySeconds), s.Window)
	if to = fields.AppendUint(to, fields.Flags(s.CleanStart, s.ExpiryIsFixed, s.Will != nil)); s.Will != nil {
		to = fields.AppendUint(fields.AppendUint(appendMessage(to, s.Will.Message), s.Will.DelaySeconds), s.Will.LifetimeMs)
	}
	return to
}

func (d *decoder) session() *door.Session {
	s := &door.Session{ExpirySeconds: uint32(d.Uint()), Window: int(d.Uint())}
	var hasWill bool
	if d.Flags(&s.CleanStart, &s.ExpiryIsFixed, &hasWill); hasWill {
		s.Will = &door.Will{Message: d.message(), DelaySeconds: uint32(d.Uint()), LifetimeMs: int64(d.Uint())}
	}
	return s
}

func appendWelcome(to []byte, w *door.Welcome) []byte {
	to = fields.AppendUint(fields.AppendUint(to, w.ExpirySeconds), w.Incarnation)
	to = appendGuest(appendTexts(to, w.Token, w.LinkSecret), w.Guest)
	to = fields.AppendUint(to, len(w.Elsewhere))
	for _, member := range w.Elsewhere {
		to = fields.AppendUint(to, member)
	}
	return fields.AppendUint(to, fields.Flags(w.SessionPresent, w.ExpectsReplies))
}

func (d *decoder) welcome() door.Welcome {
	w := door.Welcome{
		ExpirySeconds: uint32(d.Uint()), Incarnation: uint32(d.Uint()), Token: d.Text(), LinkSecret: d.Text(), Guest: d.guest(),
		Elsewhere: readList(d, func() int { return int(d.Uint()) }),
	}
	d.Flags(&w.SessionPresent, &w.ExpectsReplies)
	return w
}
