package configs

import (
	"fmt"
	"testing"
)

func TestAnExtractionKeepsItsOrderAndIsInheritedWhole(t *testing.T) {
	config := mustLoad(t, `
topics:
  - {topic: a, extract: &a {z: body.z, line.no: topic.2, x-y: body.x.y, 010: topic.1}}
  - {topic: a/replaced, extract: {b: body.b}}
  - {topic: a/undone, extract: {}}
  - {topic: merged, extract: {<<: *a, z: topic.3}}
`, Source{})
	fields := []ExtractedField{{"z", "body.z"}, {"line.no", "topic.2"}, {"x-y", "body.x.y"}, {"010", "topic.1"}}
	wantEqual(t, config.AttributesFor("a/b").Extract.Fields, fields)
	wantEqual(t, config.AttributesFor("a/b") == config.AttributesFor("a/c"), true)
	wantEqual(t, config.AttributesFor("a/replaced").Extract.Fields, []ExtractedField{{"b", "body.b"}})
	wantEqual(t, config.AttributesFor("a/undone").Extract, nil)
	fields[0].Source = "topic.3"
	wantEqual(t, config.AttributesFor("merged").Extract.Fields, fields)
}

func TestBadExtractionsAreExplained(t *testing.T) {
	problems := map[string]string{}
	for written, want := range map[string]string{
		"body.a":                 `: "body.a" must hold names and values, as in {temp: body.temp…`,
		"[a]":                    ": must hold names and values…",
		"{a: b}":                 `.a: "b" …`,
		"{a: topic.0}":           `.a: "topic.0" …`,
		"{a: {b: body.b}}":       ".a: must be a single value…",
		"{a}":                    ".a: has no value…",
		"{a: body.a, a: body.b}": ".a: repeated key…",
		"{'': body.a}":           `: "" is empty…`,
		`{"a\nb": body.a}`:       `: "a\nb" holds a control character`,
		"{Destination: body.a}":  `: "Destination" is one of the gateway's own headers…`,
		"{dlq-reason: body.a}":   `: "dlq-reason" is one of the gateway's own headers…`,
	} {
		problems["topics: [{topic: a, extract: "+written+"}]"] = "topics[0].extract" + want
	}
	wantEachProblem(t, problems)
}

func TestAnExtractionIsBounded(t *testing.T) {
	text := "topics:\n  - topic: a\n    extract:\n"
	for i := range maxExtractedFields {
		text += fmt.Sprintf("      p%d: body.a\n", i)
	}
	mustLoad(t, text, Source{})
	_, err := loadText(t, text+"      last: body.a\n", Source{})
	wantProblems(t, err, "p.yaml:3: topics[0].extract: has 101 names; the most is 100")
}
