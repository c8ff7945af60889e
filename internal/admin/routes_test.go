package admin_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pontoon/internal/manage"
)

func TestRequestReachesTheEngineAsMeant(t *testing.T) {
	for _, test := range []struct{ request, call string }{
		{"GET /subscriptions/session.dev1.plant,+,temp", "Subscription {false session.dev1.plant,+,temp}"},
		{"GET /subscriptions/group.g.plant,~23/messages", "Browse {false group.g.plant,~23}"},
		{"DELETE /queues/a%2Fmessages", "Delete {true a/messages}"},
		{"DELETE /queues/é%2Fmessages", "Delete {true é/messages}"},
		{"DELETE /queues/..", "Delete {true ..}"},
		{"DELETE /queues/%2F", "Delete {true /}"},
		{"DELETE /queues/a/messages", "Purge {true a}"},
		{"POST /subscriptions/a/purge {}", "Purge {false a}"},
		{"DELETE /clients/c", "Disconnect c false"},
		{"POST /clients/c/disconnect?session=true", "Disconnect c true"},
		{"HEAD /clients", "Clients"},

		{"GET /retained?filter=+/+/+/%23", `Retained "+/+/+/#"`},
		{"GET /retained?topic=a+b%2F+%2F%2B", `Retained "a b/ /+"`},
		{"DELETE /retained?topic=/a//../b/", `ClearRetained "/a//../b/"`},
		{"DELETE /retained//a//../b/./", `ClearRetained "/a//../b/./"`},
		{"DELETE /retained/a%2Fb%2520", `ClearRetained "a/b%20"`},
		{"DELETE /retained//topic/a", `ClearRetained "/topic/a"`},

		{"GET /dead-letters?reason=full&topic=/topic/a/+&subscription=session.d.a,+", `DeadLetters {[] "full" "a/+" "session.d.a,+" ""}`},
		{`POST /dead-letters/replay {"all":true}`, `Replay {[] "" "" "" ""}`},
		{`POST /dead-letters/replay {"ids":["1","2"]}`, `Replay {["1" "2"] "" "" "" ""}`},
		{`POST /dead-letters/purge {"all":true,"reason":"Expired"}`, `PurgeDeadLetters {[] "expired" "" "" ""}`},
		{`POST /dead-letters/purge {"topic":"/queue/a"}`, `PurgeDeadLetters {[] "" "$queue/a" "" ""}`},
		{`POST /dead-letters/purge {"topic":"$queue/a"}`, `PurgeDeadLetters {[] "" "$queue/a" "" ""}`},
		{`POST /dead-letters/purge {"all":true,"queue":"errors"}`, `PurgeDeadLetters {[] "" "" "" "errors"}`},

		{`POST /explain {"topic":"/a//b."}`, `Explain "/a//b." level 2`},
		{`POST /explain {"topic":"/topic//queue/a","persistent":true}`, `Explain "/queue/a" level 2`},
		{`POST /explain {"topic":"/queue/a","persistent":false}`, `Explain "$queue/a" level 0`},
		{`POST /explain {"topic":"a","persistent":false,"transport":"guaranteed"}`, `Explain "a" level 1`},
		{`POST /explain {"topic":"a","transport":"direct"}`, `Explain "a" level 2`},
		{`POST /explain {"topic":"a","qos":0}`, `Explain "a" level 0`},
		{`POST /explain {"topic":"a","qos":2,"retain":true,"headers":{"y":"2","x":"1"},"body":"b","client_id":"c"}`,
			`Explain "a" level 3 [{x 1} {y 2}] retain true body b from c`},
	} {
		t.Run(test.request, func(t *testing.T) {
			r := newRig()
			decode[any](t, r.do(test.request), http.StatusOK)
			if got := r.engine.Calls(); got != test.call {
				t.Errorf("got %s, want %s", got, test.call)
			}
		})
	}
}

func TestBadRequestNeverReachesTheEngine(t *testing.T) {
	for _, test := range []struct {
		request string
		status  int
		phrase  string
	}{
		{"GET /nothing", 404, "no such route"},
		{"DELETE /queues/a/../b", 404, "%2F"},
		{"DELETE /queues//a", 404, "no such route"},
		{"DELETE /queues/", 404, "no such route"},
		{"DELETE /queues", 405, "takes GET"},
		{"GET /queues/a/purge", 405, "takes POST"},
		{"GET /queues?limit=0", 400, "limit"},
		{"GET /queues?limit=many", 400, "limit"},
		{"GET /queues?cursor=!", 400, "cursor"},
		{"GET /queues?search=%zz", 400, "percent-encoded"},
		{"DELETE /queues/a/messages?id=1", 400, `"id"`},
		{`POST /queues/a/purge {"ids":["1"]}`, 400, "no body"},
		{"DELETE /clients/c?session=perhaps", 400, "true or false"},
		{"GET /retained?filter=a%23", 400, "whole level"},
		{"DELETE /retained", 400, "name the topic"},
		{"DELETE /retained/", 400, "name the topic"},
		{"DELETE /retained?topic=a/+", 400, "wildcards"},
		{"DELETE /retained?topic=a&topic=b", 400, "repeated"},
		{"DELETE /retained?topic=a&b", 400, `"b"`},
		{"DELETE /retained/a?topic=b", 400, `"topic"`},
		{"GET /dead-letters?reason=ful", 400, `"ful" is not one of full, `},
		{"POST /dead-letters/purge", 400, "JSON object"},
		{"POST /dead-letters/purge []", 400, "JSON object"},
		{"POST /dead-letters/purge null", 400, "selects nothing"},
		{"POST /dead-letters/purge {}", 400, "selects nothing"},
		{"POST /dead-letters/replay {}", 400, "selects nothing"},
		{`POST /dead-letters/purge {"all":false,"topic":""}`, 400, "selects nothing"},
		{`POST /dead-letters/purge {"ids":[]}`, 400, "ids is empty"},
		{`POST /dead-letters/purge {"ids":[],"reason":"full"}`, 400, "ids is empty"},
		{`POST /dead-letters/purge {"ids":[""]}`, 400, "empty id"},
		{`POST /dead-letters/purge {"ids":"1"}`, 400, `"ids" has a JSON string in place of an array`},
		{`POST /dead-letters/purge {"all":true,"resaon":"full"}`, 400, `"resaon"`},
		{`POST /dead-letters/purge?reason=full {"all":true}`, 400, `"reason"`},
		{`POST /dead-letters/purge {"all":true}{"reason":"full"}`, 400, "goes on"},
		{`POST /dead-letters/purge {"all":true`, 400, "not valid"},
		{`POST /dead-letters/purge {"reason":"sad"}`, 400, `"sad"`},
		{`POST /dead-letters/purge {"topic":"/topic/"}`, 400, "no name"},
		{`POST /dead-letters/purge {"topic":"a/#/b"}`, 400, "last level"},
		{`POST /dead-letters/purge {"topic":"/queue/a#"}`, 400, "wildcards"},
		{"GET /trace?filter=a%23", 400, "whole level"},
		{"GET /trace?topic=/queue/", 400, "no name"},
		{"GET /trace?filter=$share/g/a", 400, "shared group"},
		{"POST /publish {}", 400, `"topic"`},
		{`POST /publish {"topic":1}`, 400, `field "topic" has a JSON number`},
		{`POST /publish {"topic":"a","ttl":"30"}`, 400, "not a duration"},
		{`POST /publish {"topic":"a","ttl":"-1s"}`, 400, "not a duration"},
		{`POST /publish {"topic":"a","body":"a","body_base64":"YQ=="}`, 400, "not both"},
		{`POST /publish {"topic":"a","body_base64":"!"}`, 400, "not base64"},
		{`POST /publish {"topic":"a","protocol":"amqp"}`, 400, `"amqp"`},
		{"POST /explain {}", 400, `"topic"`},
		{"POST /explain {\"topic\":\"\xff\"}", 400, "UTF-8"},
		{`POST /explain {"topic":"a","qos":3}`, 400, "qos 3"},
		{`POST /explain {"topic":"a","qos":1,"persistent":false}`, 400, "contradicts"},
		{`POST /explain {"topic":"a","transport":"fast"}`, 400, `"fast"`},
		{`POST /explain {"topic":"` + strings.Repeat("a", 1<<20) + `"}`, 413, "over 1048576 bytes"},
	} {
		t.Run(fmt.Sprintf("%.70s", test.request), func(t *testing.T) {
			r := newRig()
			wantError(t, r.do(test.request), test.status, test.phrase)
			if r.engine.Calls() != "" || r.log.Len() > 0 {
				t.Errorf("it calls %q and logs %q", r.engine.Calls(), &r.log)
			}
		})
	}
}

func TestReplies(t *testing.T) {
	const none = `{"items":[],"next":""}`
	for request, want := range map[string]string{
		"GET /subscriptions":                     none,
		"GET /queues/a/messages":                 none,
		"GET /dead-letters":                      none,
		"POST /queues/a/purge":                   `{"purged":7}`,
		"DELETE /queues/a":                       `{"deleted":1}`,
		"DELETE /clients/a":                      `{"disconnected":7}`,
		`POST /dead-letters/replay {"all":true}`: `{"replayed":7,"remaining":0}`,
		`POST /dead-letters/purge {"all":true}`:  `{"purged":7}`,
		`POST /explain {"topic":"a"}`:            `{"outcome":"accepted","rule":"","attributes":{},"subscriptions":[]}`,
		`POST /explain {"topic":""}`:             `{"outcome":"refused","reason":"a topic cannot be empty","rule":"","attributes":{},"subscriptions":[]}`,
	} {
		r := newRig()
		r.engine.Count, r.engine.Explanation.Outcome = 7, "accepted"
		wantBody(t, r.do(request, "Content-Type: application/x-www-form-urlencoded"), want)
	}
	wantError(t, newRig().do("GET /dead-letters/gone"), http.StatusNotFound, `"gone"`)
}

func TestEngineErrorSetsTheStatus(t *testing.T) {
	for cause, status := range map[error]int{manage.ErrNotFound: 404, manage.ErrInvalid: 400, errors.New("stopping"): 503} {
		for _, request := range slices.Concat(reads, changes) {
			r := newRig()
			r.engine.Err = fmt.Errorf("the cause: %w", cause)
			if status == http.StatusBadRequest && (strings.Contains(request, "explain") || strings.Contains(request, "preview")) {
				if got := decode[manage.Explanation](t, r.do(request), http.StatusOK); got.Outcome != "refused" {
					t.Errorf("an invalid publish is %q", got.Outcome)
				}
				continue
			}
			wantError(t, r.do(request), status, "the cause")
			if r.log.Len() > 0 {
				t.Errorf("%s changed nothing, and logs %s", request, &r.log)
			}
		}
	}
}

func TestUnavailableWithoutAnEngine(t *testing.T) {
	r := newRig()
	r.absent = true
	for _, request := range slices.Concat(reads, changes) {
		wantError(t, r.do(request), http.StatusServiceUnavailable, "recovering")
	}
}
