package convert

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pontoon/internal/message"
)

// The gateway's own headers can quote what a client chose, even a topic that was refused for being
// too long or not being text. So their values are made fit for the wire here.

// addedHeader returns the value of one of the gateway's headers in a dialect.
func (d Dialect) addedHeader(added message.Property) string {
	value := added.Value
	switch added.Name {
	case message.AddedTopic:
		value = d.swap(value)
	case message.AddedDestination:
		if name, err := Standard.Name(value); err == nil {
			value = d.Destination(name)
		}
	}
	return fitText(value, func(r rune) bool { return r == 0 })
}

// withAdded returns the user properties of a message that has some from the gateway.
func withAdded(added, user []message.Property) []message.Property {
	all := make([]message.Property, 0, len(added)+len(user))
	for _, p := range added {
		all = append(all, message.Property{Name: p.Name, Value: fitText(p.Value, upsetsMQTT)})
	}
	for _, p := range user {
		if slices.ContainsFunc(added, func(a message.Property) bool { return a.Name == p.Name }) {
			p.Name = userPrefix + p.Name
		}
		all = append(all, p)
	}
	return all
}

// upsetsMQTT reports whether a client may close its connection over a character (MQTT 5 section 1.5.4).
func upsetsMQTT(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Noncharacter_Code_Point, r)
}

// fitText returns valid UTF-8 that fits an MQTT string, with U+FFFD for each unfit character.
func fitText(text string, unfit func(rune) bool) string {
	text = strings.Map(func(r rune) rune { // Map itself replaces bytes that are not UTF-8
		if unfit(r) {
			return utf8.RuneError
		}
		return r
	}, text)
	return text[:fittingBytes(text)]
}

// fittingBytes returns how much of a text fits an MQTT string, in whole characters.
func fittingBytes(text string) int {
	if len(text) <= maxStringBytes {
		return len(text)
	}
	cut := maxStringBytes
	for !utf8.RuneStart(text[cut]) {
		cut--
	}
	return cut
}
