package admin_test

import (
	"net/http"
	"strings"
	"testing"

	"pontoon/configs"
	"pontoon/internal/manage"
)

func TestAPauseReachesTheEngineAndTheAuditTrail(t *testing.T) {
	for _, test := range []struct{ request, call, reply string }{
		{`POST /pause {"destination":"/topic/a","what":"consumption"}`, "Pause a [consumption]", `{"destination":"/topic/a","paused":["consumption"]}`},
		{`POST /pause {"destination":"$queue/q","what":["Insertion","production"]}`, "Pause $queue/q [production insertion]", `{"destination":"/queue/q","paused":["production","insertion"]}`},
		{`POST /resume {"destination":"/queue/q","what":"insertion"}`, "Resume $queue/q [insertion]", `{"destination":"/queue/q","paused":[]}`},
		{`POST /resume {"destination":"a/+"}`, "Resume a/+ [production insertion consumption]", `{"destination":"/topic/a/+","paused":[]}`},
	} {
		r := newRig()
		wantBody(t, r.do(test.request), test.reply)
		if got := r.engine.Calls(); got != test.call {
			t.Errorf("%s: got %s, want %s", test.request, got, test.call)
		}
		if action := strings.ToLower(strings.Fields(test.call)[0]); !strings.Contains(r.log.String(), `"action":"`+action+`","count":1,"destination":"/`) {
			t.Errorf("%s: the log has %s", test.request, r.log.String())
		}
	}
}

func TestAnUnclearPauseChangesNothing(t *testing.T) {
	for request, phrase := range map[string]string{
		`POST /pause {"what":"consumption"}`:                         `"destination"`,
		`POST /pause {"destination":"a"}`:                            `"what" needs`,
		`POST /pause {"destination":"/queue/","what":"consumption"}`: "no name",
		`POST /pause {"destination":"a","what":"delivery"}`:          `"delivery" is not`,
		`POST /pause {"destination":"a","what":4}`:                   "a string or an array",
		`POST /resume {"destination":"a","what":[]}`:                 `"what" needs`,
		`POST /resume {"destination":"a","what":""}`:                 `"" is not`,
		`POST /resume {"destination":"a","whst":"production"}`:       `"whst"`,
		`POST /resume?what=production {"destination":"a"}`:           `"what"`,
	} {
		r := newRig()
		if wantError(t, r.do(request), http.StatusBadRequest, phrase); r.engine.Calls() != "" {
			t.Errorf("%s called %s", request, r.engine.Calls())
		}
	}
}

func TestPausesAreListedOnceForEachDestination(t *testing.T) {
	r := newRig()
	wantBody(t, r.do("GET /pauses"), `{"items":[],"next":""}`)
	r.engine.Paused = []manage.Pause{{Destination: "a", What: configs.Consumption}, {Destination: "$queue/q", What: configs.Insertion}, {Destination: "a", What: configs.Production}}
	wantBody(t, r.do("GET /pauses"), `{"items":[{"destination":"/queue/q","paused":["insertion"]},{"destination":"/topic/a","paused":["production","consumption"]}],"next":""}`)
}
