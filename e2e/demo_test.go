package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const demoLastWords = "Ctrl-C stops it"

func TestTheDemoShowsTroubleAndSurvivesItsOperator(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	command := opsWithEnv(opsPontoon("demo", "--mqtt-port", "0", "--stomp-port", "0", "--admin-port", "0"),
		"TMPDIR="+dir, "PONTOON_STORE__DIR="+dir+"/mine", "PONTOON_NO__SUCH_KEY=1")
	command.Dir = dir
	demo := spawn(t, command)
	demo.awaitOutput(t, demoLastWords)
	welcome := demo.output.String()
	g := &gateway{t: t, process: demo, addresses: map[string]string{"admin": regexp.MustCompile(`Console +http://(\S+)/`).FindStringSubmatch(welcome)[1]}}
	admin := g.admin(t)
	opsAnswers(g, "/", 200)
	try := func(name string) *process {
		line := regexp.MustCompile(`(?m)^ +pontoon (` + name + ` .*)`).FindStringSubmatch(welcome)[1]
		return spawn(t, opsPontoon(strings.Fields(strings.ReplaceAll(line, "'", ""))...))
	}

	for name, sight := range map[string]string{"trace": "plant/line-1/temperature", "sub": `"meter":"meter-1"`} {
		watcher := try(name)
		watcher.awaitOutput(t, sight)
		opsCheck(t, watcher.Process.Signal(os.Interrupt))
		opsExits(t, watcher, 0)
	}
	admin.await("/queues/DLQ", "buffered:1")
	admin.list("/dead-letters")[0].has(t, "reason:redelivery-limit")
	opsExits(t, try("dlq"), 0, "replayed 1, remaining 0")
	demo.awaitOutput(t, "order 1002 came back")
	admin.await("/subscriptions/analytics", "full:true")
	eventually(t, "the slow subscriber blocks its topic", func() bool { return strings.Contains(opsExits(t, try("explain"), 0), "outcome: refused") })

	demoWreck(t, admin)
	opsCheck(t, demo.Process.Signal(os.Interrupt))
	if log := strings.TrimPrefix(opsExits(t, demo, 0), welcome); strings.Count(log, "\n") != 1 {
		t.Errorf("the demo is not quiet:\n%s", log)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("it has left %v, %v", left, err)
	}
}

// demoWreck removes all that an operator can, and waits until it is back.
func demoWreck(t *testing.T, admin adminClient) {
	connected := func() (ids []string) {
		for _, c := range admin.list("/clients") {
			if id := c.text("client_id"); c["connected"] == true && id != "safety-plc" { // which notices only at its next, rare, alarm
				ids = append(ids, id)
			}
		}
		return slices.Sorted(slices.Values(ids))
	}
	clients, subscriptions := connected(), column(admin.list("/subscriptions"), "id")
	admin.post("/pause", `{"destination": "/topic/plant", "what": "production"}`)
	admin.post("/queues/orders/purge", "")
	for _, id := range subscriptions {
		admin.try("DELETE", "/subscriptions/"+id, "") // one may have gone with another's consumer
	}
	for _, id := range clients {
		admin.try("DELETE", "/clients/"+id+"?session=true", "")
	}
	admin.post("/resume", `{"destination": "/topic/plant"}`)
	eventually(t, "all clients are back, and every subscription has messages", func() bool {
		now := admin.list("/subscriptions")
		starved := slices.ContainsFunc(now, func(s object) bool { return s.number("published") == 0 && s["client_id"] != "pager" })
		return len(now) == len(subscriptions) && !starved && slices.Equal(connected(), clients)
	})
}
