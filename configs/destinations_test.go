package configs

import "testing"

func TestAnErrorDestinationIsHeldAsANeutralName(t *testing.T) {
	for written, want := range map[string]string{
		"/queue/a/b": "$queue/a/b", "$queue/a": "$queue/a", "/topic/a.b": "a.b", "/topic//a": "/a", "/topic/none": "none",
		"None": "", "asparent": "inherited",
	} {
		t.Run(written, func(t *testing.T) {
			config := mustLoad(t, "topics: [{topic: '#', error_destination: /topic/inherited}, {topic: a, error_destination: "+written+"}]", Source{})
			wantEqual(t, config.AttributesFor("a").ErrorDestination, want)
		})
	}
}

func TestBadErrorDestinationsAreExplained(t *testing.T) {
	problems := map[string]string{}
	for written, want := range map[string]string{
		"errors":            "is not a destination; write /queue/NAME or /topic/NAME",
		"''":                "is not a destination…",
		"/queue/":           "has no name after its prefix",
		"/topic/":           "has no name after its prefix",
		"/topic/a/+":        "holds a wildcard…",
		"/queue/#":          "holds a wildcard…",
		"/temp-queue/a":     "is temporary…",
		"/queue/$temp/a":    "is temporary…",
		"/topic/$queue/a":   "names a queue, not a topic",
		"/topic/$share/g/a": "names a shared subscription…",
		"/topic/asparent":   "reserved word…",
	} {
		problems["topics: [{topic: a, error_destination: "+written+"}]"] = "topics[0].error_destination: …" + want
	}
	wantEachProblem(t, problems)
}
