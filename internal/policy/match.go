package policy

import (
	"iter"
	"net/netip"
	"slices"
	"strings"

	"pontoon/configs"
)

const (
	userVariable       = "${UserID}"
	groupVariable      = "${GroupID}"
	clientIDVariable   = "${ClientID}"
	commonNameVariable = "${CommonName}"
)

var variablesToGlob = strings.NewReplacer(userVariable, "*", groupVariable, "*", clientIDVariable, "*", commonNameVariable, "*")

// subject is a client with all its groups.
type subject struct {
	*Client
	groups []string
}

// fits takes a * for a user, a group or a common name to mean that there is one.
func (s subject) fits(m *configs.Match) bool {
	return s.hasOne(m.User, present(s.User)...) && s.hasOne(m.Group, s.groups...) && s.hasOne(m.CommonName, present(s.CommonName)...) &&
		s.hasOne(m.ClientID, s.ClientID) && s.hasOne(m.Protocol, s.Protocol) && s.hasOne(m.Listener, s.Listener) && s.isAt(m.Address)
}

func present(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

func (s subject) hasOne(patterns []string, values ...string) bool {
	for _, written := range patterns {
		for pattern := range s.expand(written) {
			if slices.ContainsFunc(values, func(value string) bool { return globMatches(pattern, value) }) {
				return true
			}
		}
	}
	return len(patterns) == 0
}

func (s subject) isAt(patterns []string) bool {
	if len(patterns) == 0 || !s.Address.IsValid() {
		return len(patterns) == 0
	}
	address := s.Address.Unmap().WithZone("")
	return s.hasOne(patterns, address.String()) || slices.ContainsFunc(patterns, func(pattern string) bool {
		if network, err := netip.ParsePrefix(pattern); err == nil {
			return network.Contains(address)
		}
		other, err := netip.ParseAddr(pattern) // IPv6 has many spellings
		return err == nil && other.Unmap() == address
	})
}

// expand yields a pattern with the client's values in place of its variables, once for each group if
// it has ${GroupID}.
func (s subject) expand(pattern string) iter.Seq[string] {
	return func(yield func(string) bool) {
		groups := s.groups
		if !strings.Contains(pattern, groupVariable) {
			groups = []string{""}
		}
		for _, group := range groups {
			if expanded, valid := s.substitute(pattern, group); valid && !yield(expanded) {
				return
			}
		}
	}
}

// substitute takes no value that could widen the pattern, and never looks into one for more variables.
func (s subject) substitute(pattern, group string) (expanded string, valid bool) {
	for {
		start := strings.Index(pattern, "${")
		if start < 0 {
			return expanded + pattern, true
		}
		end := start + max(strings.IndexByte(pattern[start:], '}')+1, len("${"))
		value := pattern[start:end]
		switch value {
		case userVariable:
			value = s.User
		case groupVariable:
			value = group
		case clientIDVariable:
			value = s.ClientID
		case commonNameVariable:
			value = s.CommonName
		default:
			value, end = "${", start+len("${")
		}
		if value == "" || strings.ContainsAny(value, "/+#*") {
			return "", false
		}
		expanded, pattern = expanded+pattern[:start]+value, pattern[end:]
	}
}
