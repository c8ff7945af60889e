package main

import (
	"strings"
	"testing"

	"pontoon/internal/admin/admintest"
	"pontoon/internal/logging"
	"pontoon/internal/manage"
)

func TestTraceKeepsUsersTextFromTheTerminal(t *testing.T) {
	const text = "<b>\x1b[2J\u009b\u202e\r\nforged"
	fate := manage.TracedFate{ID: text, Kind: text, Name: text, ClientID: text, Fate: text, Reason: text}
	server := serveAPI(t, &admintest.Engine{Events: []manage.TraceEvent{
		{Gap: &manage.TraceGap{Reason: text}},
		{Step: &manage.TracedStep{MessageID: text, Topic: text, TracedFate: fate}},
		{Message: &manage.TracedMessage{Crossed: true, User: text, Body: []byte("\u202e\nforged")}},
		{Message: &manage.TracedMessage{ID: text, Topic: text, Publisher: text, Listener: text, Body: []byte(text), Reason: text, Fates: []manage.TracedFate{fate}}},
	}}, "")
	for flags, lines := range map[string]int{"": 6, "--json": 4} {
		out, err := runAt(server, "trace --count 1 "+flags)
		if err != nil || strings.Count(out, "\n") != lines || !strings.Contains(out, "forged") ||
			strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && logging.DrivesTerminal(r) }) {
			t.Errorf("trace %s prints %q, and ends with %v", flags, out, err)
		}
	}
}
