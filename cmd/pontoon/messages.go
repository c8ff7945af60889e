package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pontoon/internal/admin"
)

// previewRunes is the most of a body that a table shows.
const previewRunes = 48

var messageColumns = []column[admin.Message]{
	{"ID", func(m admin.Message) any { return m.ID }},
	{"TIME", func(m admin.Message) any { return m.Timestamp }},
	{"TOPIC", func(m admin.Message) any { return m.Topic }},
	{"STATE", func(m admin.Message) any { return m.State }},
	{"DELIVERIES", func(m admin.Message) any { return m.Deliveries }},
	{"SIZE", func(m admin.Message) any { return m.Size }},
	{"BODY", preview},
}

func preview(m admin.Message) any {
	if m.Body == nil {
		return "(bytes)"
	} else if start := fmt.Sprintf("%.*s", previewRunes, *m.Body); start != *m.Body {
		return start + "..."
	}
	return *m.Body
}

// letter is empty for a message that was sent straight to the dead-letter queue.
func letter(m admin.Message) admin.Letter {
	if m.Letter == nil {
		return admin.Letter{}
	}
	return *m.Letter
}

func writeDeadLetter(text *strings.Builder, m admin.Message) {
	l := letter(m)
	writeFields(text, []field{
		{"id", m.ID}, {"reason", l.Reason}, {"detail", l.Detail}, {"subscription", l.Subscription}, {"attempts", l.Attempts}, {"time", l.Time},
		{"topic", m.Topic}, {"publisher", m.Publisher}, {"timestamp", m.Timestamp}, {"state", m.State}, {"size", m.Size},
	})
	text.WriteString("\nheaders:\n")
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		fmt.Fprintf(text, "  %s: %s\n", printable(name, ""), printable(m.Headers[name], ""))
	}
	if m.Body != nil {
		fmt.Fprintf(text, "\nbody:\n%s\n", printable(*m.Body, "\t\n"))
	} else if m.BodyBase64 != nil {
		fmt.Fprintf(text, "\nbody_base64:\n%s\n", printable(*m.BodyBase64, ""))
	}
}
