package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestPrometheusAcceptsTheAlertsAndTheDashboardsQueries(t *testing.T) {
	t.Parallel()
	need(t, "promtool", "--version")
	opsRun(t, exec.Command("promtool", "check", "rules", "../deploy/monitoring/alerts.yaml"), 0, "16 rules found")

	dashboard, err := os.ReadFile("../deploy/monitoring/dashboard.json")
	opsCheck(t, err)
	queries := regexp.MustCompile(`"expr": ("(?:[^"\\]|\\.)*")`).FindAllStringSubmatch(string(dashboard), -1)
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range queries {
		rules += fmt.Sprintf("  - {record: query%d, expr: %s}\n", i, strings.ReplaceAll(query[1], "$__rate_interval", "1m"))
	}
	opsRun(t, exec.Command("promtool", "check", "rules", opsFile(t, rules)), 0, fmt.Sprintf(" %d rules found", strings.Count(string(dashboard), `"refId": "`)))
}
