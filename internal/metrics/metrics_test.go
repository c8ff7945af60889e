package metrics_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pontoon/configs"
	"pontoon/internal/manage"
	"pontoon/internal/metrics"
	"pontoon/internal/socket"
)

func TestANodeThatIsRecoveringHasItsOwnMetricsAndNoMembers(t *testing.T) {
	const name = "say \"a\\b\"\n"
	var reloads metrics.Reloads
	reloads.Failed()
	reloads.Succeeded(2)
	reply := httptest.NewRecorder()
	metrics.Handler(metrics.Node{
		Config: func() *configs.Config {
			return &configs.Config{Listeners: []configs.Listener{{Name: name, Protocol: "mqtt"}}}
		},
		NotReady: func() error { return errors.New("recovering") },
		Members:  func() []manage.Local { return nil },
		Tallies:  map[string]*socket.Tally{name: {}}, Reloads: &reloads,
	}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	text := reply.Body.String()
	for _, line := range []string{
		"pontoon_ready 0", "pontoon_config_last_reload_successful 1", `pontoon_config_reloads_total{result="failure"} 1`,
		"pontoon_config_restart_required_keys 2", `pontoon_logins_refused_total{listener="say \"a\\b\"\n",protocol="mqtt"} 0`,
	} {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("the scrape lacks %s", line)
		}
	}
	if reply.Code != http.StatusOK || strings.Contains(text, "member=") || !strings.Contains(text, "go_goroutines") {
		t.Errorf("got %d %s", reply.Code, text)
	}
}
