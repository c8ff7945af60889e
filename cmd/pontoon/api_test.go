package main

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"pontoon/deadletter"
	"pontoon/internal/admin"
	"pontoon/internal/admin/admintest"
	"pontoon/internal/manage"
	"pontoon/internal/message"
)

func serveAPI(t *testing.T, engine *admintest.Engine, token string) *httptest.Server {
	t.Setenv("PONTOON_TOKEN", "")
	server := httptest.NewServer(admin.NewHandler(admin.Options{
		Engine: func() manage.Engine { return engine }, Access: admin.Access{Loopback: true, Token: token}}))
	t.Cleanup(server.Close)
	return server
}

func run(args ...string) (string, error) {
	var out strings.Builder
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	err := root.Execute()
	return out.String(), err
}

func runAt(server *httptest.Server, line string) (string, error) {
	return run(append(strings.Fields(line), "--admin", server.URL)...)
}

// engineWith has the text in every place that a client or an operator can fill.
func engineWith(text string) *admintest.Engine {
	backlog := manage.Subscription{ID: text, Name: text, ClientID: text, Filter: text}
	return &admintest.Engine{
		Count:       3,
		Backlogs:    []manage.Subscription{backlog},
		Connections: []manage.Client{{ID: text, ClientID: text}},
		Held: []manage.Held{{ID: "7", Topic: text, Letter: &deadletter.Letter{Reason: deadletter.Full, Subscription: text, Detail: text},
			Message: &message.Message{Topic: text, Publisher: text, Body: []byte(text), Format: message.FormatText,
				Properties: &message.Properties{User: []message.Property{{Name: text, Value: text}}}}}},
		Explanation: manage.Explanation{Outcome: "refused", Reason: text, Rule: "pmsgdlv: all",
			Attributes:    map[string]manage.Attribute{"max_bytes": {Value: 1 << 30, Source: text}},
			Subscriptions: []manage.Fate{{Subscription: backlog, Fate: "refuses", Reason: text}}},
	}
}

func TestCommands(t *testing.T) {
	for _, test := range []struct{ line, call, prints string }{
		{"subs", "Subscriptions", "DEAD USER POLICY REVOKED x x x no 0"},
		{"subs show s.a,+", "Subscription {false s.a,+}", "id: s.a,+ kind: -"},
		{"subs delete s", "Delete {false s}", "deleted s"},
		{"queues", "Queues", "DEAD x x 0"},
		{"queues browse a/b", "Browse {true a/b}", "x - 0 1 x"},
		{"queues purge ../a?b#", "Purge {true ../a?b#}", "purged 3"},
		{"queues purge a --json", "Purge {true a}", `{ "purged": 3 }`},
		{"clients", "Clients", "IN-FLIGHT USER POLICY x x - - - no - no"},
		{"clients disconnect c", "Disconnect c false", "disconnected 3"},
		{"clients disconnect c --session", "Disconnect c true", "no session is left"},
		{"dlq list --reason full --topic a/+/# --subscription s", `DeadLetters {[] "full" "a/+/#" "s" ""}`, "full x x 0 1 x"},
		{"dlq show 7", `DeadLetters {["7"] "" "" "" ""}`, "x: x body: x"},
		{"dlq replay 1 2", `Replay {["1" "2"] "" "" "" ""}`, "replayed 3, remaining 0"},
		{"dlq replay --all", `Replay {[] "" "" "" ""}`, "replayed 3"},
		{"dlq purge --topic /queue/q", `PurgeDeadLetters {[] "" "$queue/q" "" ""}`, "purged 3"},
		{"explain a", `Explain "a" level 2`, "max_bytes 1073741824 x"},
		{"explain a --persistent=false", `Explain "a" level 0`, "refuses x rule: pmsgdlv: all outcome: refused reason: x"},
		{"explain a --persistent=false --transport guaranteed", `Explain "a" level 1`, ""},
		{"explain a -q 0", `Explain "a" level 0`, ""},
		{"explain a -q 2 -H k=1 -H k=2 --retain --body b --client-id c", `Explain "a" level 3 [{k 1}] retain true body b from c`, ""},
		{"explain a/#", "", "outcome: refused reason: a topic name cannot"},
	} {
		t.Run(test.line, func(t *testing.T) {
			engine := engineWith("x")
			out, err := runAt(serveAPI(t, engine, ""), test.line)
			if err != nil || engine.Calls() != test.call || !strings.Contains(strings.Join(strings.Fields(out), " "), test.prints) {
				t.Errorf("it calls %s, fails with %v and prints\n%s", engine.Calls(), err, out)
			}
		})
	}
}

func TestListsFollowEveryPage(t *testing.T) {
	engine := &admintest.Engine{Sparse: true}
	for n := range 2500 {
		engine.Backlogs = append(engine.Backlogs, manage.Subscription{ID: strconv.Itoa(n)})
	}
	server := serveAPI(t, engine, "")
	if out, err := runAt(server, "queues --search x"); err != nil || strings.Count(out, "\n") != 2501 || engine.LastPage().Search != "x" {
		t.Errorf("got %d lines, %v, for %+v", strings.Count(out, "\n"), err, engine.LastPage())
	}
	for line, count := range map[string]int{"subs --json": 2500, "subs --json --limit 1200": 1200} {
		out, err := runAt(server, line)
		var list manage.List[manage.Subscription]
		if err = errors.Join(err, json.Unmarshal([]byte(out), &list)); err != nil || len(list.Items) != count ||
			list.Items[count-1].ID != strconv.Itoa(count-1) || (list.Next == "") != (count == 2500) {
			t.Errorf("%s gives %d items and the cursor %q, %v", line, len(list.Items), list.Next, err)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	for _, control := range []string{"\x1b[2J", "\u009b", "\x7f", "\r", "\u202e"} {
		text := "a" + control + "\nforged\tb"
		server := serveAPI(t, engineWith(text), "")
		for _, line := range []string{"subs", "queues", "queues browse q", "clients", "dlq list", "dlq show 7", "explain a"} {
			for _, line := range []string{line, line + " --json"} {
				if out, err := runAt(server, line); err != nil || !strings.Contains(out, "forged") || strings.Contains(out, control) || strings.Contains(out, "\nforged") {
					t.Errorf("%s prints %q, %v", line, out, err)
				}
			}
		}
		var list manage.List[manage.Client]
		if out, _ := runAt(server, "clients --json"); json.Unmarshal([]byte(out), &list) != nil || list.Items[0].ID != text {
			t.Errorf("the JSON does not keep the text: %q", out)
		}
		if _, err := runAt(serveAPI(t, &admintest.Engine{Err: errors.New(text)}, ""), "subs"); err == nil || strings.Contains(err.Error(), control) {
			t.Errorf("the error is %q", err)
		}
	}
}

func TestTokenComesFromFlagThenEnvironmentThenConfiguration(t *testing.T) {
	const right, wrong = "the-right-secret-0123", "the-wrong-secret-0123"
	for _, test := range []struct{ flag, variable, configured, problem string }{
		{right, wrong, wrong, ""},
		{"", right + "\n", wrong, ""},
		{"", "", right, ""},
		{"", "", "", "needs a token"},
		{wrong, right, right, "token is wrong"},
	} {
		server := serveAPI(t, &admintest.Engine{}, right)
		t.Setenv("PONTOON_TOKEN", test.variable)
		settings := "address: '" + server.Listener.Addr().String() + "'"
		if test.configured != "" {
			settings += ", token: " + test.configured
		}
		file := filepath.Join(t.TempDir(), "pontoon.yaml")
		if err := os.WriteFile(file, []byte("admin: {"+settings+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := run("dlq", "list", "--config", file, "--token", test.flag)
		if (err == nil) != (test.problem == "") || err != nil && (!strings.Contains(err.Error(), test.problem) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%+v gives %v", test, err)
		}
	}
}

func TestErrorsAreOneLineThatSaysWhatToDo(t *testing.T) {
	engine := &admintest.Engine{}
	server := serveAPI(t, engine, "")
	other := httptest.NewServer(http.RedirectHandler(server.URL+"/api/v1/queues", http.StatusFound))
	defer other.Close()
	mute := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer mute.Close()
	for _, test := range []struct {
		server       *httptest.Server
		line, phrase string
	}{
		{mute, "subs", "pontoon serve"},
		{other, "queues purge a", "check --admin"},
		{server, "dlq purge", "--all"},
		{server, "dlq purge --reason full --topic=", "empty"},
		{server, "dlq replay --reason sad", "is not one of full"},
		{server, "queues purge", "usage: pontoon queues purge ID"},
		{server, "queues orders", "unknown command"},
		{server, "explain a -q 1 --persistent=false", "contradicts"},
		{server, "explain a -H b", "name=value"},
	} {
		if _, err := runAt(test.server, test.line); err == nil || !strings.Contains(err.Error(), test.phrase) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s gives %v", test.line, err)
		}
	}
	if engine.Calls() != "" {
		t.Errorf("the engine was asked for %s", engine.Calls())
	}
}
