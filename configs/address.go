package configs

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const defaultHost = "127.0.0.1"

// The last label starts with a letter, so that a mistyped IP address is not taken for a name.
var hostName = regexp.MustCompile(`^(?:[\w-]+\.)*[A-Za-z][\w-]*\.?$`)

// bindHost returns Source.Bind without brackets. With an error it returns the default, so that
// the other checks can go on.
func bindHost(bind string) (string, error) {
	if bind == "" {
		return defaultHost, nil
	}
	host := bind
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	if !isHost(host) {
		return defaultHost, errors.New("is not a host; write an IP address or a name with no port, such as 0.0.0.0, :: or localhost")
	}
	return host, nil
}

func isHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return (err == nil && checkText(host) == nil) || hostName.MatchString(host)
}

func checkAddress(address string) error {
	if strings.Contains(address, "://") {
		return errors.New("is a URL; write only host:port, such as 127.0.0.1:1883")
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return errors.New(`is not host:port; write one such as 127.0.0.1:1883, 0.0.0.0:1883 or "[::1]:1883"`)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return errors.New("needs a port from 0 to 65535")
	}
	if host != "" && !isHost(host) {
		return errors.New("has a host that is neither an IP address nor a name")
	}
	return nil
}

// endpoint is a valid address in a form that can be compared. Names are not resolved, so that a
// file checks the same on any machine.
type endpoint struct {
	host     string // empty for every interface
	port     uint16
	loopback bool
}

func parseEndpoint(address string) endpoint {
	host, portText, _ := net.SplitHostPort(address)
	port, _ := strconv.ParseUint(portText, 10, 16)
	if strings.EqualFold(host, "localhost") {
		host = defaultHost
	}
	ip, err := netip.ParseAddr(host)
	switch ip = ip.Unmap(); {
	case err != nil:
		return endpoint{host: strings.ToLower(host), port: uint16(port)}
	case ip.IsUnspecified(): // Go listens on both IPv4 and IPv6 for 0.0.0.0 and for ::
		return endpoint{port: uint16(port)}
	default:
		return endpoint{host: ip.String(), port: uint16(port), loopback: ip.IsLoopback()}
	}
}

// portOwners knows which key took each endpoint. Per port, the empty host is every interface.
type portOwners struct {
	exact map[endpoint]string
	first map[uint16]string
}

// claim gives an endpoint to key, or returns the key that has it.
func (o portOwners) claim(e endpoint, key string) (owner string) {
	switch {
	case e.port == 0: // any free port
		return ""
	case e.host == "":
		owner = o.first[e.port]
	case o.exact[e] != "":
		owner = o.exact[e]
	default:
		owner = o.exact[endpoint{port: e.port}]
	}
	if owner == "" {
		o.exact[e] = key
		if o.first[e.port] == "" {
			o.first[e.port] = key
		}
	}
	return owner
}
