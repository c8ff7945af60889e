package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// tab returns what a shell is told at the end of a line: the words, and a number that says whether to offer files.
func tab(t *testing.T, server *httptest.Server, line string) string {
	t.Helper()
	t.Setenv("PONTOON_ADMIN__ADDRESS", server.Listener.Addr().String())
	var out, problems strings.Builder
	root := rootCommand()
	root.SetArgs(append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(line, " ")...))
	root.SetOut(&out)
	root.SetErr(&problems)
	if err := root.Execute(); err != nil || strings.Count(problems.String(), "\n") != 1 { // cobra's own line, which its scripts drop
		t.Errorf("%q: %v, %s", line, err, &problems)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

func TestTabCompletes(t *testing.T) {
	server := serveAPI(t, engineWith("a.b,+"), "")
	for line, want := range map[string]string{
		"dlq re":                      "replay :4",
		"serve --config ":             "yaml yml :8",
		"subs browse --config ":       "yaml yml :8",
		"check ":                      "yaml yml :8",
		"check a.yaml ":               ":4",
		"serve --data ":               ":16",
		"store import ":               ":0",
		"sub --ca ":                   ":0",
		"sub --client-id ":            ":4",
		"pub --qos ":                  "0 1 2 :4",
		"explain a --transport g":     "guaranteed :4",
		"dlq purge --reason re":       "redelivery-limit rejected refused :4",
		"pause a c":                   "consumption :4",
		"pause /q":                    "/queue/a.b,+ :4",
		"subs purge ":                 "a.b,+ :4",
		"subs purge z":                ":4",
		"subs purge a ":               ":4",
		"queues browse a":             "a.b,+ :4",
		"clients disconnect ":         "a.b,+ :4",
		"dlq show ":                   "7 :4",
		"dlq replay --subscription a": "a.b,+ :4",
	} {
		if got := tab(t, server, line); got != want {
			t.Errorf("%q gives %q, not %q", line, got, want)
		}
	}
}

func TestTabOffersNoNameThatAShellWouldActOn(t *testing.T) {
	for _, name := range []string{"$(id)", "a`id`", "a;b", "a b", "a\nb", "a\tb", "a\x1b[2J", "a\u202e", "a'", `a"`, "a*", "a>b", "--all", "~root", ":0", "_activeHelp_ a"} {
		server := serveAPI(t, engineWith(name), "")
		for _, line := range []string{"subs show ", "queues show ", "clients disconnect "} {
			if got := tab(t, server, line); got != ":4" {
				t.Errorf("%q gives %q", line, got)
			}
		}
	}
}

func TestTabIsSilentWithoutAnAnswer(t *testing.T) {
	mute := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer mute.Close()
	for _, server := range []*httptest.Server{mute, serveAPI(t, engineWith("a"), "a-token-that-is-not-given")} {
		if got := tab(t, server, "subs show "); got != ":4" {
			t.Errorf("got %q", got)
		}
	}
}

func TestEachShellHasAScript(t *testing.T) {
	for shell := range completionExamples {
		if command, _, err := rootCommand().Find([]string{"completion", shell}); err != nil || command.Name() != shell {
			t.Errorf("%s: %v", shell, err)
		}
	}
	if _, err := run("completion", "csh"); err == nil {
		t.Error("an unknown shell is no error")
	}
}
