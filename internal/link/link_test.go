package link

import (
	"slices"
	"testing"
	"time"

	"pontoon/configs"
	"pontoon/internal/link/mapping"
	"pontoon/internal/link/wire"
	"pontoon/internal/message"
)

func TestPausesBetweenTriesDoubleUpToALimitAndVary(t *testing.T) {
	var b backoff
	seen := map[time.Duration]bool{}
	for try, limit := 0, minBackoff; try < 20; try, limit = try+1, min(2*limit, maxBackoff) {
		pause := b.next()
		if seen[pause] = true; pause < limit/2 || pause > limit {
			t.Fatalf("pause %d is %v, want the upper half of %v", try, pause, limit)
		}
	}
	if len(seen) < 15 {
		t.Errorf("only %d pauses differ", len(seen))
	}
}

func mqttSources(in ...configs.LinkRule) (sources, []rule) {
	compiled := compile(&configs.Link{URL: []string{"mqtt://127.0.0.1:1"}, Version: "5", In: in}).in
	return sourcesOf(compiled), compiled
}

func TestAMessageIsForTheRulesOfTheSubscriptionsThatItNames(t *testing.T) {
	all, in := mqttSources(configs.LinkRule{From: "a/#", To: "x"}, configs.LinkRule{From: "a/#", To: "y"}, configs.LinkRule{From: "+/b"})
	replies := mapping.Replies{Link: "l", Secret: "s", Peer: mapping.MQTT}
	first, second, answer := all.forRules[0].ID, all.forRules[1].ID, replies.Remote(mapping.Return{Name: "r"})
	for name, test := range map[string]struct {
		topic     string
		ids, want []uint32
	}{
		"one":                 {"a/b", []uint32{second}, []uint32{in[2].id}},
		"one of two rules":    {"a/b", []uint32{first}, []uint32{in[0].id, in[1].id}},
		"both":                {"a/b", []uint32{second, first}, []uint32{in[0].id, in[1].id, in[2].id}},
		"none":                {"a/c", []uint32{0}, []uint32{in[0].id, in[1].id}},
		"one that has gone":   {"c/b", []uint32{77}, []uint32{in[2].id}},
		"no rule":             {"c/c", []uint32{0}, nil},
		"an answer":           {answer, []uint32{first, mapping.ReplyID}, []uint32{mapping.ReplyID}},
		"an answer, not said": {answer, []uint32{0}, []uint32{mapping.ReplyID}},
	} {
		a := wire.Arrival{Subscription: test.ids[0], Others: test.ids[1:], Message: &message.Message{Topic: test.topic}}
		if got := all.rulesFor(nil, &a, replies); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestAFilterIsObsoleteUntilARuleHasItAgain(t *testing.T) {
	first, _ := mqttSources(configs.LinkRule{From: "a"}, configs.LinkRule{From: "b"})
	second, _ := mqttSources(configs.LinkRule{From: "c"})
	third, _ := mqttSources(configs.LinkRule{From: "a", To: "elsewhere"})
	second.succeed(&first)
	if third.succeed(&second); !slices.Equal(third.obsolete, []string{"b", "c"}) || third.forRules[0].ID != first.forRules[0].ID {
		t.Errorf("%q are obsolete, and the subscription is %+v", third.obsolete, third.forRules[0].Subscription)
	}
}
