package selector

import (
	"strings"
	"testing"

	"pontoon/internal/message"
)

func TestSourceReadsTheTextOfAProperty(t *testing.T) {
	const missing = "<missing>"
	longest := strings.Repeat("x", maxPropertyBytes)
	body := newSubject(`{"s":"a\n\u00e9", "empty":"", "n":1.50E+2, "on":false, "o":{ "a": [1, "b <c"] }, "a-b":1, "null":null,
		"nul":"\u0000", "bad":"` + "\xff" + `", "longest":"` + longest + `", "long":"x` + longest + `"}`)
	named := func(name string) *Subject { return &Subject{Message: &message.Message{Topic: name}} }
	for _, c := range []struct {
		subject      *Subject
		source, want string
	}{
		{body, "body.s", "a\né"}, {body, "body.empty", ""}, {body, "body.n", "1.50E+2"}, {body, "body.on", "false"},
		{body, "body.o", `{"a":[1,"b <c"]}`}, {body, "body.o.a.0", "1"}, {body, "body.a-b", "1"}, {body, "body.longest", longest},
		{body, "body.null", missing}, {body, "body.absent", missing}, {body, "body.nul", missing}, {body, "body.bad", missing},
		{body, "body.long", missing}, {newSubject(`{"a":1`), "body.a", missing},
		{body, "topic.1", "plant"}, {body, "topic.3", "temp"}, {body, "topic.4", missing}, {body, "topic.32", missing},
		{named("/a"), "topic.1", ""}, {named("$queue/orders/eu"), "topic.2", "eu"}, {&Subject{Message: fullMessage()}, "topic.2", "7"},
	} {
		source, err := ParseSource(c.source)
		got, found := source.Read(c.subject)
		if !found {
			got += missing
		}
		if err != nil || got != c.want {
			t.Errorf("%s: got %.40q and %v, want %.40q", c.source, got, err, c.want)
		}
	}
}

func TestBadSourceIsExplained(t *testing.T) {
	for want, texts := range map[string][]string{
		"is not body.FIELD or topic.LEVEL":             {"", "body", "topic", "Body.a", "temp"},
		"is not topic.LEVEL with a level from 1 to 32": {"topic.", "topic.0", "topic.33", "topic.+1", "topic.1.2", "topic.x"},
		"lacks a name after a dot":                     {"body.", "body.a.", "body..a"},
	} {
		for _, text := range texts {
			if _, err := ParseSource(text); err == nil || err.Error() != want {
				t.Errorf("%q: got %v, want %s", text, err, want)
			}
		}
	}
}
