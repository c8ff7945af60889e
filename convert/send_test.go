package convert

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pontoon/internal/message"
)

const nowMs = 1_000_000

var modern = &Peer{Dialect: Standard, Version: "1.2"}

func pairs(texts ...string) (list []message.Property) {
	for pair := range slices.Chunk(texts, 2) {
		list = append(list, message.Property{Name: pair[0], Value: pair[1]})
	}
	return list
}

func lookup(list []message.Property, name string) (string, bool) {
	for _, p := range list {
		if p.Name == name {
			return p.Value, true
		}
	}
	return "", false
}

// sent converts a SEND to /topic/t.
func sent(t *testing.T, body string, headers ...string) *message.Message {
	t.Helper()
	m, _, err := modern.FromSTOMP(append(pairs(headers...), pairs("destination", "/topic/t")...), []byte(body), nowMs)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestHeadersBecomeProperties(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		headers []string
		want    *message.Properties
	}{
		"none":                           {nil, nil},
		"transport headers stay behind":  {[]string{"receipt", "r", "transaction", "x", "content-length", "0", "login", "l", "passcode", "p"}, nil},
		"an empty reply-to is none":      {[]string{"reply-to", ""}, nil},
		"an empty content type is one":   {[]string{"content-type", ""}, &message.Properties{HasContentType: true}},
		"the first of repeats counts":    {[]string{"reply-to", "/topic/a", "reply-to", "nonsense"}, &message.Properties{ReplyTo: "a"}},
		"a queue to reply to":            {[]string{"reply-to", "/queue/a"}, &message.Properties{ReplyTo: "$queue/a"}},
		"own headers keep their order":   {[]string{"b", "1", "type", " x", "b", "2"}, &message.Properties{User: pairs("b", "1", "type", " x", "b", "2")}},
		"the gateway's names are marked": {[]string{"message-id", "m", "dlq-reason", "x"}, &message.Properties{User: pairs("user.message-id", "m", "user.dlq-reason", "x")}},
	} {
		if got := sent(t, "", c.headers...).Properties; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestOnlySTOMP10PadsItsValues(t *testing.T) {
	t.Parallel()
	m, persistent, err := peers[0].FromSTOMP(pairs("destination", " /topic/a ", "persistent", " TRUE", "retain", " true"), nil, 0)
	if err != nil || m.Topic != "a" || !persistent || !m.Retain {
		t.Errorf("got %+v, %v, %v", m, persistent, err)
	}
	if got := sent(t, "", "destination", "/topic/a ").Topic; got != "a " {
		t.Errorf("1.2 sent to %q", got)
	}
}

func TestTheEarlierExpiryCounts(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		headers []string
		want    int64
	}{
		{[]string{"expires", "0", "expiration", "0"}, 0},
		{[]string{"expires", "5"}, 5},
		{[]string{"expiration", "5", "expires", "0"}, nowMs + 5},
		{[]string{"expires", "2000000", "expiration", "5"}, nowMs + 5},
		{[]string{"expires", "7", "expiration", "5"}, 7},
		{[]string{"expiration", "9223372036854775807"}, math.MaxInt64},
	} {
		if got := sent(t, "", c.headers...).ExpiresMs; got != c.want {
			t.Errorf("%q expires at %d, want %d", c.headers, got, c.want)
		}
	}
}

func TestABadHeaderIsRefusedByName(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 65536)
	for _, c := range [][3]string{
		{"destination", "a", `header destination: "a" does not start with /topic/`},
		{"persistent", "yes", `header persistent: "yes" is neither true nor false`},
		{"retain", "1", "header retain"},
		{"amq-msg-type", "map", "neither text nor bytes"},
		{"expires", "-1", "not a number of milliseconds"},
		{"expiration", "1s", "header expiration"},
		{"reply-to", "/topic/a/#", "header reply-to: a topic name cannot hold the wildcards"},
		{"reply-to", "/temp-queue/x", "temporary"},
		{"content-type", long, "MQTT cannot carry"},
		{"correlation-id", long, "MQTT cannot carry"},
		{long, "v", "MQTT cannot carry"},
		{"transformation", "jms-map-xml", "not valid as jms-map-xml"},
	} {
		_, _, err := modern.FromSTOMP(pairs(c[0], c[1], "destination", "/topic/t"), []byte("body"), nowMs)
		if err == nil || !strings.Contains(err.Error(), c[2]) || len(err.Error()) > 300 {
			t.Errorf("%.20s: got %.400v, want the error %q", c[0], err, c[2])
		}
	}
	if _, _, err := modern.FromSTOMP(nil, nil, nowMs); err == nil {
		t.Error("a SEND with no destination was taken")
	}
}

func TestAnEmptyRetainedMapClearsItsTopic(t *testing.T) {
	t.Parallel()
	if m := sent(t, "", "retain", "true", "transformation", "jms-map-json"); !m.Retain || len(ToMQTT(m).Body) != 0 {
		t.Errorf("got %+v", m)
	}
}
