package convert

import (
	"slices"
	"strings"
	"testing"

	"pontoon/internal/message"
)

func TestAHeaderThatDelaysStaysBehind(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		headers []string
		wantMs  int64
		travel  []string
	}{
		{[]string{"a", "1", "delay", "5", "dedup-id", "x"}, 5, []string{"a", "1", "dedup-id", "x"}},
		{[]string{"AMQ_SCHEDULED_DELAY", "31536000000"}, maxDelayMs, nil},
		{[]string{"delay", "9", "AMQ_SCHEDULED_DELAY", "7"}, 9, nil},
		{[]string{"delay", "5", "delay", "nonsense"}, 5, nil},
		{[]string{"delay", "0", "AMQ_SCHEDULED_DELAY", "7"}, 7, []string{"delay", "0"}},
		{[]string{"delay", "0", "retain", "true"}, 0, []string{"delay", "0"}},
		{[]string{"delay", "", "AMQ_SCHEDULED_REPEAT", "0"}, 0, []string{"delay", "", "AMQ_SCHEDULED_REPEAT", "0"}},
	} {
		if got := sent(t, "", c.headers...).Properties; got.DelayMs != c.wantMs || !slices.Equal(got.User, pairs(c.travel...)) {
			t.Errorf("%q gives %+v", c.headers, got)
		}
	}
	if m, _, err := peers[0].FromSTOMP(pairs("destination", "/topic/a", "delay", " 5"), nil, 0); err != nil || m.Properties.DelayMs != 5 {
		t.Errorf("STOMP 1.0 gives %+v, %v", m, err)
	}
}

func TestADelayThatCannotBeKeptIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range [][]string{
		{`header delay: "soon" is not a number`, "delay", "soon"},
		{"not a number", "AMQ_SCHEDULED_DELAY", "-1"},
		{"more than a year", "delay", "31536000001"},
		{"more than a year", "delay", strings.Repeat("9", 400)},
		{"retain:true", "delay", "1", "retain", "true"},
		{"AMQ_SCHEDULED_CRON", "AMQ_SCHEDULED_CRON", "0 * * * *"},
		{"AMQ_SCHEDULED_PERIOD", "delay", "1", "AMQ_SCHEDULED_PERIOD", "10"},
		{"AMQ_SCHEDULED_REPEAT", "AMQ_SCHEDULED_REPEAT", "-1"},
	} {
		_, _, err := modern.FromSTOMP(pairs(append(c[1:], "destination", "/topic/t")...), nil, nowMs)
		if err == nil || !strings.Contains(err.Error(), c[0]) || len(err.Error()) > 300 {
			t.Errorf("%.30q: got %v, want the error %q", c[1:], err, c[0])
		}
	}
}

func TestOnMQTTOnlyActiveMQsPropertyDelays(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, value string
		retain      bool
		wantMs      int64
	}{
		{"AMQ_SCHEDULED_DELAY", "5", false, 5},
		{"AMQ_SCHEDULED_DELAY", "5", true, 0},
		{"AMQ_SCHEDULED_DELAY", "soon", false, 0},
		{"AMQ_SCHEDULED_DELAY", "-5", false, 0},
		{"AMQ_SCHEDULED_DELAY", "31536000001", false, 0},
		{"delay", "5", false, 0},
	} {
		m := &message.Message{Retain: c.retain, Properties: &message.Properties{User: pairs(c.name, c.value)}}
		DelayFromMQTT(m)
		if m.Properties.DelayMs != c.wantMs || !slices.Equal(ToMQTT(m).User, pairs(c.name, c.value)) || UserHeader(c.name) != c.name {
			t.Errorf("%+v gives %+v", c, m.Properties)
		}
	}
}
