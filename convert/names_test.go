package convert

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "pontoon/internal/seeded"
)

var dialects = []Dialect{Standard, ActiveMQ, RabbitMQ, StompJMS}

func TestDestinationsMapToNamesAndFilters(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		dialect                   Dialect
		destination, name, filter string
	}{
		{Standard, "/topic/plant/1/temp", "plant/1/temp", "plant/1/temp"},
		{Standard, "/topic//a.b, c//", "/a.b, c//", "/a.b, c//"},
		{Standard, "/topic/*/>/+/#", "*/>/+/#", "*/>/+/#"},
		{Standard, "/queue/orders", "$queue/orders", "$queue/orders"},
		{ActiveMQ, "/topic/plant.v1/2.temp", "plant/v1.2/temp", "plant/v1.2/temp"},
		{ActiveMQ, "/topic/a.*.b*.>", "a/*/b*/>", "a/+/b*/#"},
		{ActiveMQ, "/queue/a.b", "$queue/a/b", "$queue/a/b"},
		{Standard, "/topic/$share/g/a/#", "$share/g/a/#", "$share/g/a/#"},
		{Standard, "/topic/$share.g.a", "$share.g.a", "$share.g.a"},
		{ActiveMQ, "/topic/$share.g.a.>", "$share/g/a/>", "$share/g/a/#"},
		{ActiveMQ, "/topic/$share/g/a.>", "$share.g.a/>", "$share/g/a/#"},
		{RabbitMQ, "/topic/$share/g.1/*.v1/2", "$share.g/1.*/v1.2", "$share/g.1/+/v1.2"},
		{RabbitMQ, "/topic/*.>.#", "*/>/#", "+/>/#"},
		{RabbitMQ, "/exchange/amq.topic/a.b", "a/b", "a/b"},
		{RabbitMQ, "/amq/queue/q", "$queue/q", "$queue/q"},
	} {
		if got, err := c.dialect.Name(c.destination); got != c.name || err != nil {
			t.Errorf("%s: the name of %q is %q, %v; want %q", c.dialect, c.destination, got, err, c.name)
		}
		if got, err := c.dialect.Filter(c.destination); got != c.filter || err != nil {
			t.Errorf("%s: the filter of %q is %q, %v; want %q", c.dialect, c.destination, got, err, c.filter)
		}
	}
}

func TestDestinationsWithNoNameAreRefused(t *testing.T) {
	t.Parallel()
	for destination, message := range map[string]string{
		"":                   "does not start with /topic/",
		"plant/1":            "does not start with /topic/",
		"/TOPIC/a":           "does not start with /topic/",
		"/exchange/orders/a": "does not start with /topic/",
		"/topic/":            "no name after its prefix",
		"/queue/":            "no name after its prefix",
		"/temp-queue/x":      "temporary destination",
		"/temp-topic/x":      "temporary destination",
	} {
		for _, d := range dialects {
			if got, err := d.Filter(destination); err == nil || !strings.Contains(err.Error(), message) {
				t.Errorf("%s: %q gives %q, %v; want the error %q", d, destination, got, err, message)
			}
		}
	}
}

func TestEveryNameComesBackFromItsDestination(t *testing.T) {
	t.Parallel()
	piece := rapid.SampledFrom([]string{"/", ".", ",", " ", "*", ">", "a", "😀", "$queue/", "$queue.", "/topic/", "/queue/"})
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Join(rapid.SliceOfN(piece, 1, 6).Draw(t, "pieces"), "")
		for _, d := range dialects {
			if got, err := d.Name(d.Destination(name)); got != name || err != nil {
				t.Fatalf("%s: %q is written %q, which reads as %q, %v", d, name, d.Destination(name), got, err)
			}
		}
	})
}
