package convert

import (
	"strings"
	"testing"

	"pontoon/internal/message"
)

func TestATemporaryDestinationHasOneNameAndTwoSpellings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		dialect            Dialect
		own, name, foreign string
	}{
		{Standard, "/temp-queue/a.b/c", "$queue/$temp/T1/queue/a.b/c", "/queue/$temp/T1/queue/a.b/c"},
		{Standard, "/temp-topic/x", "$queue/$temp/T1/topic/x", "/queue/$temp/T1/topic/x"},
		{ActiveMQ, "/temp-queue/a.*.>", "$queue/$temp/T1/queue/a/*/>", "/queue/$temp.T1.queue.a.*.>"},
		{RabbitMQ, "/temp-topic/*", "$queue/$temp/T1/topic/*", "/queue/$temp.T1.topic.*"},
	} {
		owner := &Peer{Dialect: c.dialect, Token: "T1"}
		for token, destination := range map[string]string{"T1": c.own, "T": c.foreign, "T12": c.foreign, "": c.foreign} {
			p := &Peer{Dialect: c.dialect, Token: token}
			for _, read := range []func(string) (string, error){p.Name, p.Filter, owner.Name} {
				if got, err := read(destination); got != c.name || err != nil {
					t.Errorf("%+v reads %q as %q, %v", p, destination, got, err)
				}
			}
			for header, m := range map[string]*message.Message{
				"destination": {Topic: c.name},
				"reply-to":    {Topic: "t", Properties: &message.Properties{ReplyTo: c.name}},
			} {
				if got, _ := lookup(p.ToSTOMP(nil, m, false).Headers, header); got != destination || p.SeesOwnNames(m) != (token == "T1") {
					t.Errorf("%+v sees %s:%s, as its own: %v", p, header, got, p.SeesOwnNames(m))
				}
			}
		}
	}
}

func TestABadTemporaryDestinationIsRefused(t *testing.T) {
	t.Parallel()
	p := &Peer{Dialect: RabbitMQ, Token: "T"}
	for destination, cause := range map[string]string{"/temp-queue/": "no name", "/temp-queue/a.#": "wildcards", "/temp-topic/+": "wildcards"} {
		if got, err := p.Filter(destination); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %q, %v; want the error %q", destination, got, err, cause)
		}
	}
}

func TestOnlyQueuesHoldMessages(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]bool{
		"a": false, "$share/g/a": false, "$queue/$temp/T/topic/queue/x": false,
		"$queue/a": true, "$queue/T/topic/x": true, "$queue/$temp/T/queue/topic/x": true, "$queue/$temp/": true,
	} {
		if HoldsMessages(name) != want {
			t.Errorf("%q holds messages: %v", name, !want)
		}
	}
}
