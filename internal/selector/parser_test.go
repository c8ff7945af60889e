package selector

import (
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestBlankSelectorMatchesEverything(t *testing.T) {
	for _, text := range []string{"", " \t\r\n", activeMQPrefix + " "} {
		if s := mustParse(t, text); s != nil || s.String() != "" || !s.Matches(newSubject("")) {
			t.Errorf("%q gave %v", text, s)
		}
	}
}

func TestActiveMQPrefixIsKeptOnlyInTheText(t *testing.T) {
	const text = "convert_string_expressions:n > 5 "
	if s := mustParse(t, text); s.String() != text || !s.Matches(newSubject("", "n", "10")) {
		t.Errorf("got %q", s)
	}
}

// faults has the start of each error, after "selector: at position ".
var faults = map[string]string{
	"a = 1 AND AND":             `11: expected a value, found "AND"`,
	"温度 = ":                     `6: expected a value, found the end`,
	"a != 1":                    `3: "!=" is not an operator: write <>`,
	"a == 1":                    `3: "==" is not an operator: write =`,
	"a && b":                    `3: "&&" is not an operator: write AND`,
	"a || b":                    `3: "||" is not an operator: write OR`,
	"a = null":                  `5: NULL is not a value: write IS NULL`,
	"a = 'it''s":                `5: the string that starts here has no closing '`,
	`"a = 1`:                    `1: the name that starts here has no closing "`,
	`a = ""`:                    `5: a name cannot be empty`,
	"a = 'x\xff'":               `7: the string is not valid UTF-8`,
	"a # 1":                     `3: unexpected character "#"`,
	"(a = 1":                    `7: expected ), found the end`,
	"a = 1)":                    `6: expected AND, OR or the end, found ")"`,
	"1 < a < 3":                 `7: expected AND, OR or the end, found "<"`,
	"5":                         `1: expected a condition, but "5" is a number`,
	"'a'":                       `1: expected a condition, but "'a'" is a string`,
	"a + 1":                     `1: expected a condition, but "a + 1" is a number`,
	"a OR NOT (-b)":             `10: expected a condition, but "(-b)" is a number`,
	"a = 'x' OR 'y'":            `12: expected a condition`,
	"a < 'x'":                   `5: expected a number, but "'x'" is a string`,
	"TRUE >= a":                 `1: expected a number, but "TRUE" is a condition`,
	"a + 'x' = 1":               `5: expected a number`,
	"a BETWEEN 'a' AND 'z'":     `11: expected a number`,
	"a BETWEEN 1 OR 2":          `13: expected AND, found "OR"`,
	"a NOT NULL":                `7: expected BETWEEN, IN or LIKE`,
	"a IS 1":                    `6: expected NULL`,
	"a IN ()":                   `7: expected a string or a number, found ")"`,
	"a IN ('x', b)":             `12: expected a string or a number`,
	"a IN (-'x')":               `8: expected a number`,
	"1 LIKE '1'":                `1: expected a string`,
	`a LIKE "x%"`:               `8: expected a pattern in single quotes`,
	"a LIKE 'x' ESCAPE 'ab'":    `19: ESCAPE takes one character`,
	"a LIKE 'x!' ESCAPE '!'":    `8: in the pattern, the escape character '!' must`,
	"a LIKE '!x' ESCAPE '!'":    `8: in the pattern`,
	"a = 9223372036854775808":   `5: "9223372036854775808" is out of range`,
	"a = -9223372036854775809":  `6: "9223372036854775809" is out of range`,
	"a = 0x10000000000000000":   `5: "0x10000000000000000" is out of range`,
	"a = 1e999":                 `5: "1e999" is out of range`,
	"a = 08":                    `5: "08" starts with 0, so it is octal`,
	"a = 12ab":                  `5: "12ab" is not a number`,
	"a = 1.5L":                  `5: "1.5L" is not a number`,
	"a = 1_":                    `5: "1_" is not a number`,
	"dlq-reason = 'full'":       `1: a name with a hyphen needs double quotes: write "dlq-reason"`,
	"reply-to IS NULL":          `1: a name with a hyphen`,
	"content-type LIKE 'a%'":    `1: a name with a hyphen`,
	"content-type NOT IN ('a')": `1: a name with a hyphen`,
	`body."a-b" = 1`:            `1: "body." lacks a name after a dot`,
	`"body.a..b" = 1`:           `1: "body.a..b" lacks a name after a dot`,
	activeMQPrefix + "a b":      `30: expected AND`,

	"body" + strings.Repeat(".a", 33): `1: "body` + strings.Repeat(".a", 18) + `"... goes more than 32 levels`,
	"a " + strings.Repeat("é", 99):    `3: expected AND, OR or the end, found "` + strings.Repeat("é", 40) + `"...`,
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	for text, want := range faults {
		s, err := Parse(text, Limits{})
		if want = "selector: at position " + want; s != nil || err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestLimitsNameTheirSettings(t *testing.T) {
	for _, c := range []struct {
		text   string
		limits Limits
		want   string
	}{
		{"a = 'é'", Limits{MaxBytes: 8}, ""},
		{"a = 'é'", Limits{MaxBytes: 6}, "position 6: it is longer than 6 bytes (limits.max_selector_length)"},
		{"((a)) AND NOT (b)", Limits{MaxDepth: 2}, ""},
		{"(((a)))", Limits{MaxDepth: 2}, "position 3: it is nested more than 2 deep (limits.max_selector_depth)"},
		{"NOT NOT NOT a", Limits{MaxDepth: 2}, "position 9"},
		{"- - -a = 1", Limits{MaxDepth: 2}, "position 5"},
		{strings.Repeat("(", 1<<16), Limits{}, "limits.max_selector_depth"},
		{strings.Repeat("NOT ", 1<<20), Limits{}, "limits.max_selector_depth"},
		{strings.Repeat("- ", 1<<20), Limits{MaxDepth: 1 << 30}, "limits.max_selector_depth"},
	} {
		_, err := Parse(c.text, c.limits)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestDeepestNestingIsEvaluated(t *testing.T) {
	text := strings.Repeat("(a AND ", depthCeiling) + "a" + strings.Repeat(")", depthCeiling)
	if !mustParse(t, text).Matches(newSubject("", "a", "true")) {
		t.Error("no match")
	}
}

func TestFlatChainsAreNotNesting(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	const links = 50_000
	for _, text := range []string{
		strings.Repeat("n = 0 OR ", links) + "n = 1",
		strings.Repeat("(n = 1) AND ", links) + "NOT n = 0",
		strings.Repeat("n + ", links) + "0 = " + strconv.Itoa(links),
		strings.Repeat("n * ", links) + "1 = 1",
		"n IN (" + strings.Repeat("'x', 2, ", links) + "1)",
	} {
		if s, err := Parse(text, Limits{MaxDepth: 1}); err != nil || !s.Matches(newSubject("", "n", "1")) {
			t.Errorf("%.40s: no match, error %v", text, err)
		}
	}
}

func FuzzSelector(f *testing.F) {
	for text := range faults {
		f.Add(text, "1", "{}")
	}
	f.Add("a BETWEEN -0x1F AND 7E3 / body.n OR NOT a IN ('x', 2)", "12", `{"n":0}`)
	f.Add(`body.l.0 NOT LIKE '%a_!%%' ESCAPE '!' AND "body.a-b" IS NOT NULL`, "true", `{"l":["xay%"],"a-b":{}}`)
	f.Add("(a > body.n) = JMSRedelivered OR JMSCorrelationID = destination", "99999999999999999999", `{"n":-1e400}`)
	positioned := regexp.MustCompile(`^selector: at position (\d+): `)
	f.Fuzz(func(t *testing.T, text, header, body string) {
		s, err := Parse(text, Limits{})
		if err != nil {
			match := positioned.FindStringSubmatch(err.Error())
			if match == nil || len(err.Error()) > 600 || !utf8.ValidString(err.Error()) || strings.Contains(err.Error(), "\x00") {
				t.Fatalf("bad error %q", err)
			}
			if position, _ := strconv.Atoi(match[1]); position < 1 || position > utf8.RuneCountInString(text)+1 {
				t.Fatalf("outside the text: %v", err)
			}
			return
		}
		subject := newSubject(body, "a", header)
		subject.Message.Properties.Correlation = []byte(header)
		matched := s.Matches(subject)
		if s.Matches(subject) != matched {
			t.Fatal("the second answer differs")
		}
		if opposite, err := Parse("NOT ("+text+")", Limits{}); err == nil && matched && opposite.Matches(subject) {
			t.Fatal("its negation matches too")
		}
	})
}
