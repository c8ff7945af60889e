package admin_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pontoon/internal/admin"
	"pontoon/internal/manage"
)

// get asks for a path that is not under /api/v1.
func (r *rig) get(path string, headers ...string) *httptest.ResponseRecorder {
	return r.request(http.MethodGet, path, "", headers...)
}

func TestAccessOutsideTheAPI(t *testing.T) {
	local, tokens := admin.Access{Loopback: true}, admin.Access{Token: "full", ReadToken: "read"}
	for _, test := range []struct {
		name        string
		access      admin.Access
		header      string
		page, other int
	}{
		{"loopback", local, "Accept: */*", 200, 200},
		{"a link from another site", local, "Sec-Fetch-Site: cross-site", 200, 403},
		{"a rebound name", local, "Host: other.test", 403, 403},
		{"off loopback with no token set", admin.Access{}, "Accept: */*", 403, 403},
		{"before the login", tokens, "Accept: */*", 200, 401},
		{"the read token", tokens, "Authorization: Bearer read", 200, 200},
	} {
		for path, want := range map[string]int{
			"/": test.page, "/metrics": test.other, "/openapi.json": test.other, "/openapi.yaml": test.other, "/ima/v1/monitor/Subscription": test.other,
		} {
			r := newRig()
			if r.access = test.access; r.get(path, test.header).Code != want {
				t.Errorf("%s: %s answers %d, want %d", test.name, path, r.get(path, test.header).Code, want)
			}
		}
	}
}

func TestWhatNeedsNoEngineAnswersDuringRecovery(t *testing.T) {
	for path, want := range map[string]int{
		"/": 200, "/metrics": 200, "/api/v1/openapi.json": 200, "/api/v1/overview": 503, "/api/v1/trace": 503, "/ima/v1/monitor/Subscription": 503,
	} {
		r := newRig()
		if r.absent = true; r.get(path).Code != want {
			t.Errorf("%s answers %d, want %d", path, r.get(path).Code, want)
		}
	}
}

func TestAmlenMonitorFiltersAndSorts(t *testing.T) {
	r := newRig()
	r.engine.Backlogs = []manage.Subscription{
		{Name: "alarms", ClientID: "erp", Filter: "plant/+/alarms", Durable: true, Published: 5, Buffered: 1, HighWater: 2, MaxMessages: 3, Policy: "apps"},
		{ClientID: "panel", Filter: "plant/#", Published: 9, Buffered: 2, MaxMessages: 100},
		{Kind: "group", Name: "g", Filter: "jobs", Shared: true, Durable: true, Published: 1, MaxMessages: 100},
		{Kind: "link", Name: "l", Published: 99},
	}
	for query, want := range map[string]string{
		"":                                      "plant/# alarms g",
		"?SubName=*&ClientID=*&SubType=All":     "plant/# alarms g",
		"?StatType=AllUnsorted":                 "alarms plant/# g",
		"?StatType=BufferedPercentHighest":      "alarms plant/# g",
		"?StatType=BufferedMsgsLowest":          "g alarms plant/#",
		"?ResultCount=1":                        "plant/#",
		"?SubType=Nondurable":                   "plant/#",
		"?SubType=durable%26ResultCount=1":      "alarms",
		"?TopicString=plant/+/alarms":           "alarms",
		"?TopicString=plant/%23":                "plant/#",
		"?TopicString=p*t/*&MessagingPolicy=a*": "alarms",
		"?ClientID=er":                          "",
		"?ClientID=er*rp":                       "",
		"/alarms":                               "alarms",
		"/*/pan*":                               "plant/#",
	} {
		var names []string
		for _, s := range decode[struct{ Subscription []struct{ SubName string } }](t, r.get("/ima/v1/monitor/Subscription"+query), http.StatusOK).Subscription {
			names = append(names, s.SubName)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s lists %q, want %q", query, got, want)
		}
	}
	wantBody(t, r.get("/ima/v1/monitor/Subscription?SubName=alarms"), `{"Version":"v1","Subscription":[{"SubName":"alarms","TopicString":"plant/+/alarms",`+
		`"ClientID":"erp","IsDurable":"True","BufferedMsgs":1,"BufferedMsgsHWM":2,"BufferedPercent":33.3,"MaxMessages":3,"PublishedMsgs":5,"RejectedMsgs":0,`+
		`"BufferedHWMPercent":66.7,"IsShared":"False","Consumers":0,"DiscardedMsgs":0,"ExpiredMsgs":0,"MessagingPolicy":"apps"}]}`)
	for _, name := range []string{"SubType", "StatType", "ResultCount"} {
		wantError(t, r.get("/ima/v1/monitor/Subscription?"+name+"=0"), http.StatusBadRequest, name)
	}
}

func TestAmlenMonitorSortsAcrossPages(t *testing.T) {
	r := newRig()
	for i := range 2500 {
		r.engine.Backlogs = append(r.engine.Backlogs, manage.Subscription{Published: uint64(i)})
	}
	rows := decode[struct{ Subscription []struct{ PublishedMsgs int } }](t, r.get("/ima/v1/monitor/Subscription"), http.StatusOK).Subscription
	if len(rows) != 25 || rows[0].PublishedMsgs != 2499 || rows[24].PublishedMsgs != 2475 {
		t.Errorf("got %v", rows)
	}
}
