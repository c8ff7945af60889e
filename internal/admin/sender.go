package admin

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"pontoon/configs"
	"pontoon/internal/policy"
)

// sender returns the client that a publish is explained for, or nil if the request describes none.
func (p Publish) sender(listeners []configs.Listener) (*policy.Client, error) {
	user := cmp.Or(p.User, p.CommonName)
	switch {
	case p.Anonymous && user != "":
		return nil, invalid("an anonymous sender has no user or common_name; leave one of them out")
	case len(p.Groups) > 0 && user == "":
		return nil, invalid("only a sender with a login has groups; give a user too")
	case cmp.Or(user, p.ClientID, p.Address, p.Protocol, p.Listener) == "" && !p.Anonymous:
		return nil, nil
	}
	address, err := netip.ParseAddr(cmp.Or(p.Address, "127.0.0.1"))
	if withPort, portErr := netip.ParseAddrPort(p.Address); portErr == nil { // as the list of clients has it
		address = withPort.Addr()
	} else if err != nil {
		return nil, invalid("the address %.100q is not an IP address", p.Address)
	}
	listener, err := p.listener(listeners)
	return &policy.Client{
		User: user, Groups: p.Groups, Certified: p.CommonName != "", CommonName: p.CommonName,
		ClientID: p.ClientID, Address: address, Protocol: listener.Protocol, Listener: listener.Name,
	}, err
}

// listener returns the one that is named, or else the first that the sender could have come through.
func (p Publish) listener(listeners []configs.Listener) (found configs.Listener, err error) {
	protocol := strings.ToLower(p.Protocol)
	if protocol != "" && protocol != "mqtt" && protocol != "stomp" {
		return found, invalid("the protocol %.100q is not mqtt or stomp", p.Protocol)
	}
	if p.Listener != "" {
		i := slices.IndexFunc(listeners, func(l configs.Listener) bool { return l.Name == p.Listener })
		if i < 0 {
			return found, invalid("there is no listener %.100q", p.Listener)
		} else if protocol != "" && protocol != listeners[i].Protocol {
			return found, invalid("the listener %q is for %s, not %s", p.Listener, listeners[i].Protocol, protocol)
		}
		return listeners[i], nil
	}
	wanted := cmp.Or(protocol, "mqtt")
	for _, fits := range []func(configs.Listener) bool{
		func(l configs.Listener) bool {
			return l.Protocol == wanted && (l.TLS.ClientCA != "") == (p.CommonName != "")
		},
		func(l configs.Listener) bool { return l.Protocol == wanted },
		func(configs.Listener) bool { return protocol == "" },
	} {
		if i := slices.IndexFunc(listeners, fits); i >= 0 {
			return listeners[i], nil
		}
	}
	return configs.Listener{Protocol: wanted}, nil
}
