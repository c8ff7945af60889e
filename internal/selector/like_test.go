package selector

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// naiveLike is the oracle, for patterns whose escape character is !.
func naiveLike(pattern, text string) bool {
	expression := regexp.MustCompile(`(?s)!?.`).ReplaceAllStringFunc(pattern, func(part string) string {
		switch part {
		case "%":
			return ".*"
		case "_":
			return "."
		}
		return regexp.QuoteMeta(strings.TrimPrefix(part, "!"))
	})
	return regexp.MustCompile(`(?s)^` + expression + `$`).MatchString(text)
}

func checkLike(t *rapid.T, pattern, text string) {
	got := mustParse(t, "s LIKE '"+pattern+"' ESCAPE '!'").Matches(newSubject("", "s", text))
	if want := naiveLike(pattern, text); got != want {
		t.Fatalf("%q LIKE %q is %v", text, pattern, got)
	}
}

func joined(t *rapid.T, least, most int, parts ...string) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), least, most).Draw(t, "parts"), "")
}

func TestLikeAgreesWithARegularExpression(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := joined(t, 0, 8, "%", "_", "a", "%", "b", "温", "\n", ".", "!%", "!_", "!!")
		for range 5 {
			checkLike(t, pattern, joined(t, 0, 10, "a", "b", "温", "\n", "%", "_", "!", "\xff", "\xe6"))
		}
	})
}

func TestLikeFindsPiecesLongerThanAWord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		repeats := rapid.SampledFrom([]int{1, 2, 3, 20}).Draw(t, "repeats")
		piece := strings.Repeat(joined(t, 60, 70, "a", "_", "é"), repeats)
		text := []rune(strings.ReplaceAll(piece, "_", "a"))
		text[rapid.IntRange(0, len(text)-1).Draw(t, "spoilt")] = 'é'
		checkLike(t, "%"+piece+"%", joined(t, 0, 70, "a", "é", "b")+string(text)+joined(t, 0, 3, "a", "é"))
	})
}

func TestLikeEdges(t *testing.T) {
	verdicts{
		yes: {"s LIKE 'a%%' ESCAPE '%'", "s LIKE 'aé%' ESCAPE 'é'", "bad LIKE '_'", `slash LIKE '\_'`},
		no:  {"s LIKE 'A%'", "bad LIKE '\uFFFD'", "s LIKE 'a_%_'"},
	}.check(t, newSubject("", "s", "a%", "bad", "\xff", "slash", `\x`))
}

// A matcher that goes back would not finish these.
var hardPatterns = map[string]string{
	"percents":    strings.Repeat("%a", 1000) + "%b%",
	"literal":     "%" + strings.Repeat("a", 30_000) + "b%",
	"underscores": "%" + strings.Repeat("a_", 500) + "b%",
	"tail":        "%" + strings.Repeat("a_", 30_000) + "b",
}

func TestLikeDoesNotBacktrack(t *testing.T) {
	subject := newSubject("", "s", strings.Repeat("a", 1<<20))
	for name, pattern := range hardPatterns {
		if mustParse(t, "s LIKE '"+pattern+"'").Matches(subject) {
			t.Errorf("%s matches", name)
		}
	}
}

func BenchmarkHardLike(b *testing.B) {
	subject := newSubject("", "s", strings.Repeat("a", 1<<16))
	for name, pattern := range hardPatterns {
		b.Run(name, func(b *testing.B) {
			s := mustParse(b, "s LIKE '"+pattern+"'")
			b.ReportAllocs()
			for b.Loop() {
				s.Matches(subject)
			}
		})
	}
}
