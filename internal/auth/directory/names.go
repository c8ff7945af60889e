package directory

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"
)

// fill substitutes in one pass, so that a name that holds "{dn}" stays text.
func fill(filter, user, dn string) string {
	return strings.NewReplacer("{user}", ldap.EscapeFilter(user), "{dn}", ldap.EscapeFilter(dn)).Replace(filter)
}

// enclosed adds the outer parentheses that ldapsearch lets its users leave out.
func enclosed(filter string) string {
	if filter = strings.TrimSpace(filter); strings.HasPrefix(filter, "(") {
		return filter
	}
	return "(" + filter + ")"
}

func checkFilter(filter string) error {
	if _, err := ldap.CompileFilter(fill(filter, "user", "cn=user")); err != nil {
		return fmt.Errorf("%q is not an LDAP filter such as (uid={user})", filter)
	}
	return nil
}

func checkDN(dn string) error {
	if _, err := ldap.ParseDN(dn); err != nil {
		return fmt.Errorf("%q is not a distinguished name such as ou=people,dc=example,dc=com", dn)
	}
	return nil
}

// naming says where an entry has its user's name: in an attribute, between a prefix and a suffix.
// A directory ignores case and spaces when it matches, and policies and ownership do not, so the
// name cannot be taken as the client typed it.
type naming struct{ attribute, prefix, suffix string }

var comparison = regexp.MustCompile(`\(([A-Za-z0-9][A-Za-z0-9.;-]*)(?::[^=()]*)?=([^()*]*?)\{user\}([^()*]*)\)`)

func namingOf(filter string) (naming, error) {
	parts := comparison.FindStringSubmatch(filter)
	if parts == nil {
		return naming{}, errors.New("must compare an attribute with {user}, with no *, as (uid={user}) does")
	}
	return naming{parts[1], parts[2], parts[3]}, nil
}

// nameOf gives an entry one name however it was found: the value that is in its DN, or else the
// least. It is empty if the entry shows none.
func (n naming) nameOf(entry *ldap.Entry) string {
	var own string
	if dn, err := ldap.ParseDN(entry.DN); err == nil && len(dn.RDNs) > 0 && len(dn.RDNs[0].Attributes) > 0 {
		own = dn.RDNs[0].Attributes[0].Value
	}
	var names []string
	for _, value := range valuesOf(entry, n.attribute) {
		start, end := len(n.prefix), len(value)-len(n.suffix)
		if start >= end || !strings.EqualFold(value[:start], n.prefix) || !strings.EqualFold(value[end:], n.suffix) {
			continue
		}
		if strings.EqualFold(value, own) {
			return value[start:end]
		}
		names = append(names, value[start:end])
	}
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
}

// valuesOf returns the one attribute that was asked for, which a server may give under another of
// its names, as "uid" for "userid".
func valuesOf(entry *ldap.Entry, attribute string) []string {
	if len(entry.Attributes) == 1 {
		return entry.Attributes[0].Values
	}
	return entry.GetEqualFoldAttributeValues(attribute)
}
