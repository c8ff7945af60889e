package configs

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"pontoon/configs/internal/schema"
)

// ErrNoLogin is among Load's errors when a listener would admit no client.
var ErrNoLogin = errors.New("nobody could use this listener")

var bindFlag = schema.Origin{Name: "--bind"}

const adminPort = "8161"

var protocolPorts = map[string]string{"mqtt": "1883", "stomp": "61613"}

// completeListeners fills in the defaults that depend on other values, which tags cannot give.
func (c *Config) completeListeners(host string, report *schema.Report) {
	if _, written := report.Origin("listeners"); !written && !report.Failed("listeners") {
		for _, protocol := range []string{"mqtt", "stomp"} {
			listener := defaultsOf[Listener](rootSchema.Child("listeners"))
			listener.Protocol = protocol
			c.Listeners = append(c.Listeners, listener)
		}
	}
	taken := map[string]bool{}
	for _, listener := range c.Listeners {
		taken[listener.Name] = true
	}
	counts := map[string]int{}
	for i := range c.Listeners {
		l := &c.Listeners[i]
		l.Address = cmp.Or(l.Address, net.JoinHostPort(host, protocolPorts[l.Protocol]))
		l.Anonymous = cmp.Or(l.Anonymous, c.Auth.Anonymous)
		for l.Name == "" && l.Protocol != "" {
			name := l.Protocol
			if counts[l.Protocol]++; counts[l.Protocol] > 1 {
				name = fmt.Sprintf("%s-%d", l.Protocol, counts[l.Protocol])
			}
			if !taken[name] {
				l.Name = name
			}
		}
	}
	c.Admin.Address = cmp.Or(c.Admin.Address, net.JoinHostPort(host, adminPort))
}

func (c *Config) checkListeners(report *schema.Report) {
	if len(c.Listeners) == 0 && !report.Failed("listeners") {
		blame(report, "listeners", "is empty; add a listener, or remove the key to get the two defaults")
	}
	names := map[string]string{}
	for i, l := range c.Listeners {
		key := entryKey("listeners", i)
		if first, repeated := names[l.Name]; repeated && l.Name != "" {
			blame(report, key+".name", "%s is also the name of %s", schema.Quote(l.Name), first)
		} else {
			names[l.Name] = key
		}
	}
	c.checkTransports(report)
	c.checkPorts(report)
}

// checkLogins comes after the checks of auth and tls, whose problems may be why a listener has no login.
func (c *Config) checkLogins(report *schema.Report) {
	if c.Auth.hasSource() || report.HasProblemAt("auth") {
		return
	}
	for i, l := range c.Listeners {
		if key := entryKey("listeners", i); hasAddress(report, key) && l.TLS.ClientCA == "" && !report.HasProblemAt(key+".tls") {
			l.checkAnonymous(key, report)
		}
	}
}

func (c *Config) checkTransports(report *schema.Report) {
	for i, l := range c.Listeners {
		key := entryKey("listeners", i)
		if l.Transport == "guaranteed" && !c.Store.Enabled && !report.Failed(key+".transport") {
			blame(report, key+".transport", "guaranteed needs the store, but store.enabled is false; enable it, or use auto or direct")
		}
	}
}

// hasAddress reports whether a listener has the address that its author meant.
func hasAddress(report *schema.Report, key string) bool {
	_, written := report.Origin(key + ".address")
	return !report.Failed(key+".address") && (written || !report.Failed(key+".protocol"))
}

// checkPorts blames the later of two keys, and never a default when the other was written.
func (c *Config) checkPorts(report *schema.Report) {
	owners := portOwners{exact: map[endpoint]string{}, first: map[uint16]string{}}
	claim := func(key, address, owner string) {
		if other := owners.claim(parseEndpoint(address), fmt.Sprintf("%s (%s)", owner, address)); other != "" {
			origin, _ := report.Origin(key+".address", key)
			report.Add(origin, key+".address", fmt.Errorf("%s is already taken by %s; choose another port", address, other))
		}
	}
	_, adminWritten := report.Origin("admin.address")
	if !adminWritten && !report.Failed("admin.address") {
		claim("admin", c.Admin.Address, "the default admin.address")
	}
	for i, l := range c.Listeners {
		if key := entryKey("listeners", i); hasAddress(report, key) {
			claim(key, l.Address, "the listener "+schema.Quote(cmp.Or(l.Name, key)))
		}
	}
	if adminWritten && !report.Failed("admin.address") {
		claim("admin", c.Admin.Address, "admin.address")
	}
}

// checkAnonymous refuses a listener with no login that admits no anonymous client either.
func (l Listener) checkAnonymous(key string, report *schema.Report) {
	if l.Anonymous == "true" || (l.Anonymous == "loopback" && parseEndpoint(l.Address).loopback) {
		return
	}
	_, own := report.Origin(key + ".anonymous")
	if report.Failed(key + ".anonymous") {
		return
	}
	cause, loopback := "anonymous clients are admitted only on loopback", "bind it to loopback (127.0.0.1)"
	suspects := []string{key + ".anonymous", key + ".address", key}
	if l.Anonymous == "false" {
		cause, loopback = "anonymous is false", loopback+" with anonymous: loopback"
		suspects = []string{key + ".anonymous", "auth.anonymous"}
	}
	allow := "allow anonymous clients with --allow-anonymous or auth.anonymous: true"
	if own {
		allow += " and remove the listener's own anonymous, which overrides them"
	}
	origin, blamed := bindFlag, key+".address"
	for _, suspect := range suspects {
		if at, written := report.Origin(suspect); written {
			origin, blamed = at, suspect
			break
		}
	}
	report.Add(origin, blamed, fmt.Errorf("%w (%s on %s): %s and there is no login source; "+
		"add one (auth.users, users_file, ldap, oauth or ltpa, or the listener's tls.client_ca), %s, or %s",
		ErrNoLogin, schema.Quote(l.Name), l.Address, cause, loopback, allow))
}
