package policy

import "net/netip"

// Client is who is behind a connection, or was last behind a durable backlog. It never changes.
type Client struct {
	// User is empty for an anonymous client, whatever name it gave.
	User string
	// Groups are those that the login's source gave. The configuration's are added when policies are applied.
	Groups []string
	// Certified says that the login is a certificate, whose subject has CommonName.
	Certified  bool
	CommonName string
	ClientID   string
	Address    netip.Addr
	// Protocol is "mqtt" or "stomp".
	Protocol, Listener string
}
