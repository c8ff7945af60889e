package oauth

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"pontoon/internal/auth/source"
)

// claims are those of a JWT or of an introspection. Numbers are kept as they were written.
type claims map[string]any

func parseClaims(data []byte) (c claims, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&c)
	return c, err
}

// identify checks claims. A JWT must have exp, iss and aud; an introspection may leave them out
// (RFC 7662, 2.2), since the provider has itself judged the token for this gateway.
func (p *Provider) identify(c claims, strict bool) (id source.Identity, err error) {
	s := &p.settings
	judged := func(name string) bool { return strict || c[name] != nil }
	if issuer, _ := c["iss"].(string); s.Issuer != "" && judged("iss") && !sameIssuer(issuer, s.Issuer) {
		return id, source.Reject("the token is from another issuer")
	}
	if audiences, _ := texts(c["aud"]); s.Audience != "" && judged("aud") && !slices.Contains(audiences, s.Audience) {
		return id, source.Reject("the token is for another audience")
	}
	if judged("exp") {
		expiry, ok := instant(c["exp"])
		if !ok {
			return id, source.Reject("the token has no valid exp claim")
		}
		if id.Expires, err = source.EndOf(expiry, p.skew); err != nil {
			return id, err
		}
	}
	if start, ok := instant(c["nbf"]); c["nbf"] != nil && (!ok || start.After(time.Now().Add(p.skew))) {
		return id, source.Reject("the token is not valid yet")
	}
	user := c.find(s.UserClaim)
	if user == nil && !strict && s.UserClaim == "sub" {
		user = c["username"]
	}
	if id.User, _ = text(user); id.User == "" {
		return id, source.Reject("the token has no %s claim to name its user", s.UserClaim)
	}
	groups, ok := texts(c.find(s.GroupsClaim))
	if !ok {
		return id, source.Reject("the token's %s claim is neither a name nor a list of names", s.GroupsClaim)
	}
	id.Groups = groups
	return id, nil
}

// find follows a dotted path. A name may itself hold dots, as "https://example.com/groups" does.
func (c claims) find(path string) any {
	if value, ok := c[path]; ok {
		return value
	}
	for i := range len(path) {
		if inner, ok := c[path[:i]].(map[string]any); ok && path[i] == '.' {
			if value := claims(inner).find(path[i+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

func text(value any) (string, bool) {
	if number, ok := value.(json.Number); ok {
		return number.String(), true
	}
	s, ok := value.(string)
	return s, ok
}

// texts reads nothing, one text or a list of them, and leaves out those that are empty.
func texts(value any) (all []string, ok bool) {
	items, isList := value.([]any)
	if !isList && value != nil {
		items = []any{value}
	}
	for _, item := range items {
		s, ok := text(item)
		if !ok {
			return nil, false
		}
		if s != "" {
			all = append(all, s)
		}
	}
	return all, true
}

// instant reads seconds since 1970, and holds them to years that JSON and timers can express.
func instant(value any) (time.Time, bool) {
	const year9999 = 253_370_764_800
	number, _ := value.(json.Number)
	seconds, err := number.Float64()
	return time.UnixMilli(int64(1000 * min(max(seconds, 0), year9999))), err == nil
}
