package selector

import (
	"testing"

	"pontoon/internal/message"
	_ "pontoon/internal/seeded"
)

func (t truth) String() string { return [...]string{"false", "unknown", "true"}[t] }

// properties takes names and values in turn.
func properties(pairs ...string) (list []message.Property) {
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, message.Property{Name: pairs[i], Value: pairs[i+1]})
	}
	return list
}

func newSubject(body string, pairs ...string) *Subject {
	return &Subject{Message: &message.Message{
		Topic: "plant/7/temp", Body: []byte(body), Properties: &message.Properties{User: properties(pairs...)},
	}}
}

func mustParse(t interface{ Fatalf(string, ...any) }, text string) *Selector {
	s, err := Parse(text, Limits{})
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return s
}

// verdict tells false from unknown as a client could: by also asking for the negation.
func verdict(t interface{ Fatalf(string, ...any) }, text string, subject *Subject) truth {
	switch {
	case mustParse(t, text).Matches(subject):
		return yes
	case mustParse(t, "NOT ("+text+")").Matches(subject):
		return no
	}
	return unknown
}

// verdicts lists selectors by what they should come to.
type verdicts map[truth][]string

func (v verdicts) check(t *testing.T, subject *Subject) {
	t.Helper()
	for want, texts := range v {
		for _, text := range texts {
			if got := verdict(t, text, subject); got != want {
				t.Errorf("%s is %v, want %v", text, got, want)
			}
		}
	}
}
