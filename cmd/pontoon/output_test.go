package main

import (
	"testing"

	"pontoon/internal/client"
)

func TestSubQuotesABodyOnlyForATerminal(t *testing.T) {
	m := client.Message{Body: []byte("<b>\x1b[2J")}
	if terminal, pipe := format(m, false, true), format(m, false, false); terminal != `"<b>\x1b[2J"`+"\n" || pipe != "<b>\x1b[2J\n" {
		t.Errorf("a terminal gets %q, and a pipe %q", terminal, pipe)
	}
}

func TestAnErrorKeepsItsLinesAndLosesItsControls(t *testing.T) {
	if got := printableLines("a.yaml:1: plain\nthe server said \x1b[2J"); got != "a.yaml:1: plain\n"+`"the server said \x1b[2J"` {
		t.Errorf("got %q", got)
	}
}
