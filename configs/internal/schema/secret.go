package schema

import "slices"

// strayText stands in for an unknown key that may be a piece of a secret, as in {token: a,b}.
const strayText = "holds text that is not key: value; put a space after each colon, and quote a value that has a comma"

// quote returns a value of the field as a message may show it.
func (f *Field) quote(written string) string {
	if f.secret {
		return "its value"
	}
	return Quote(written)
}

// holdsSecret reports whether one of a section's own keys is a secret.
func (f *Field) holdsSecret() bool {
	return slices.ContainsFunc(f.Fields, func(child *Field) bool { return child.secret })
}

// secretKeys returns the keys of the secrets at or below a field.
func (f *Field) secretKeys() []string {
	var keys []string
	if f.secret {
		keys = append(keys, f.Key)
	}
	for _, child := range f.Fields {
		keys = append(keys, child.secretKeys()...)
	}
	return keys
}
