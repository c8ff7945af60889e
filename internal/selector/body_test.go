package selector

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestFieldsKeepTheirJSONTypes(t *testing.T) {
	verdicts{
		yes: {
			"body.n = 7", "body.n / 2 = 3", "body.f = 25", "body.on", "body.s = 'a\"é'", "body.digits = 7", "body.digits = '007'", "body.n = seven",
			"body.nothing IS NULL", "body.absent IS NULL", "body.n.x IS NULL", "body.o IS NOT NULL", "body.items IS NOT NULL",
			"body.items.1.n = 2", "body.items.2 IS NULL", "body.items.n IS NULL", "body.o.0 = 'key'", `"body.a-b" = 1`, "body.k = 1",
			"body.big <> 9007199254740992", "body.huge > 9223372036854775807", "body.huge < body.huger", "body.low < -9223372036854775808",
			"body.low < body.huge", "body.huge / 1 > 9e18", "body.n NOT IN ('7')", "body.n NOT LIKE '7'",
		},
		no:      {"body.n = '7'", "body.n <> '7'", "body.on = 1", "body.on = 'true'", "body.on BETWEEN 0 AND 1", "body.on NOT BETWEEN 0 AND 1"},
		unknown: {"body.o = 1", "body.o <> 'x'", "body.items LIKE '%'", "body.o IN ('x')", "body.o = body.o", "body.n", "body.nothing = 0"},
	}.check(t, newSubject(` {"n":7, "f":2.5e1, "on":true, "s":"a\"\u00e9", "digits":"007", "nothing":null, "o":{"0":"key"},
		"items":[{"n":1}, {"n":2}], "a-b":1, "\u006b":1, "k":2, "big":9007199254740993,
		"huge":9223372036854775808, "huger":9223372036854775809, "low":-9223372036854775809}`, "seven", "7"))
}

func TestKeysAreNeverQueries(t *testing.T) {
	verdicts{yes: {
		`"body.a*" IS NULL`, `"body.a?" IS NULL`, `"body.@this" IS NULL`, `"body.ab.#" IS NULL`, `"body.ab|0" IS NULL`,
		`"body.ab.#(==1)" IS NULL`, `"body.{ab}" IS NULL`, `"body.!true" IS NULL`, `"body.ab.-1" IS NULL`, `"body.ab.+0" IS NULL`,
		"body.ab.18446744073709551616 IS NULL", `"body.*|#\" = 2`,
	}}.check(t, newSubject(`{"ab":[1], "*|#\\":2}`))
}

func TestBodyThatIsNotJSONHasNoFields(t *testing.T) {
	const half = 8 << 20
	for _, body := range []string{
		"", "a", `{"a":1`, `{"a":1} x`, `{"a":1,}`, "\xff", strings.Repeat("[", 2*half),
		`{"a":1,"b":` + strings.Repeat("[", half) + strings.Repeat("]", half) + "}",
	} {
		verdicts{yes: {"body.a IS NULL AND body.0 IS NULL"}}.check(t, newSubject(body))
	}
}

func TestMapIsSeenAsPlainJSON(t *testing.T) {
	for label, body := range map[string]string{
		"jms-map-json": `{"map":{"entry":[{"string":"n","int":7}]}}`,
		"jms-map-xml":  `<map><entry><string>n</string><int>7</int></entry></map>`,
		"other":        `{"n":7}`,
	} {
		subject := newSubject(body)
		subject.Message.Properties.Transformation = label
		verdicts{yes: {"body.n = 7"}}.check(t, subject)
	}
}

// naiveChild is the oracle for child.
func naiveChild(parent json.RawMessage, level string) (found json.RawMessage) {
	var elements []json.RawMessage
	if json.Unmarshal(parent, &elements) == nil {
		if index, err := strconv.ParseUint(level, 10, 31); err == nil && int(index) < len(elements) {
			return elements[index]
		}
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(string(parent)))
	if open, _ := decoder.Token(); open != json.Delim('{') || !json.Valid(parent) {
		return nil
	}
	for decoder.More() {
		key, _ := decoder.Token()
		if decoder.Decode(&found) == nil && key == level {
			return found
		}
	}
	return nil
}

func FuzzField(f *testing.F) {
	f.Add(`{"a":{"b":[1, "x\\", {"c":null}]}, "a":2}`, "a.b.2.c")
	f.Add(` [ [ ], {"\u0061\"":-1.5e3} ,true]`, `1.a"`)
	f.Add(`{"x":"}]\"","a":{"b" : "\ud83d\ude00"}}`, "a.b")
	f.Fuzz(func(t *testing.T, body, text string) {
		p, err := parsePath(text)
		if err != nil {
			return
		}
		got, want := newSubject(body).find(p).Raw, json.RawMessage(body)
		for level := range strings.SplitSeq(text, ".") {
			want = naiveChild(want, level)
		}
		// The oracle mends keys that are not UTF-8.
		if got != string(want) && utf8.ValidString(body) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
