package policy

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "pontoon/internal/seeded"
)

func TestAGlobMatchesWhatItsRegularExpressionDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, text := rapid.StringMatching(`[ab.*]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab.]{0,7}`).Draw(t, "text")
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(text)
		if globMatches(pattern, text) != want {
			t.Fatalf("want %t", want)
		}
	})
}
