package jmsmap

import (
	"encoding/json"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "pontoon/internal/seeded"
)

func xmlEntry(value string) string {
	return "<map><entry><string>k</string>" + value + "</entry></map>"
}

var goodBodies = []struct{ name, label, body, plain string }{
	{"entries in the sender's order", LabelJSON, `{"map":{"entry":[{"string":["s","x"]},{"string":"n","int":7}]}}`, `{"s":"x","n":7}`},
	{"one entry without its array", LabelJSON, `{"map":{"entry":{"string":"n","long":9007199254740993}}}`, `{"n":9007199254740993}`},
	{"an array around the content", LabelJSON, `{"map":[{"entry":[{"string":"b","boolean":true}]}]}`, `{"b":true}`},
	{"the value before the name", LabelJSON, `{"map":{"entry":{"double":1.5E3,"string":"d"}}}`, `{"d":1.5E3}`},
	{"strings that were written as numbers", LabelJSON, `{"map":{"entry":{"string":[1,2.50]}}}`, `{"1":"2.50"}`},
	{"a number that was written as a string", LabelJSON, `{"map":{"entry":{"string":"n","int":"7"}}}`, `{"n":7}`},
	{"null", LabelJSON, `{"map":{"entry":[{"string":"a","null":""},{"string":"b","null":null}]}}`, `{"a":null,"b":null}`},
	{"an empty map", LabelJSON, `{"map":""}`, `{}`},
	{"an empty map in an array", LabelJSON, `{"map":[""]}`, `{}`},
	{"a stream", LabelJSON, `{"list":{"string":["a","b"],"int":1}}`, `["a","b",1]`},
	{"a stream in an array", LabelJSON, `{"list":[{"int":1},{"string":"a"},{"int":2}]}`, `[1,"a",2]`},
	{"a plain object", LabelJSON, ` {"a": {"b": 1}} `, ` {"a": {"b": 1}} `},
	{"a plain empty object", LabelJSON, `{}`, `{}`},
	{"a plain array", LabelJSON, `[1, "a"]`, `[1, "a"]`},
	{"a plain object that starts with map", LabelJSON, `{"map":"","b":[]}`, `{"map":"","b":[]}`},
	{"a plain object that ends with map", LabelJSON, `{"a":[],"map":""}`, `{"a":[],"map":""}`},
	{"indented XML", LabelXML, "<?xml version=\"1.0\"?>\n<map>\n <entry>\n  <string>n</string>\n  <int> 7 </int>\n </entry>\n</map>\n", `{"n":7}`},
	{"a byte order mark", LabelXML, "\uFEFF<map/>", `{}`},
	{"an empty element", LabelXML, `<linked-hash-map/>`, `{}`},
	{"spaces and entities in a string", LabelXML, xmlEntry(`<string> &lt;"é😀<![CDATA[&]]> </string>`), `{"k":" <\"é😀& "}`},
	{"bytes", LabelXML, xmlEntry("<byte-array>AP8A\n/w==</byte-array>"), `{"k":"AP8A/w=="}`},
	{"a number that JSON lacks", LabelXML, xmlEntry("<double>NaN</double>"), `{"k":"NaN"}`},
	{"a list in a map", LabelXML, xmlEntry("<list><short>1</short><null/></list>"), `{"k":[1,null]}`},
	{"an XML stream", LabelXML, `<list><int>1</int><char>c</char><float>0.5</float><boolean>false</boolean></list>`, `[1,"c",0.5,false]`},
}

func TestMapsAndStreamsBecomePlainJSON(t *testing.T) {
	t.Parallel()
	for _, c := range goodBodies {
		if got, err := ToPlain(c.label, []byte(c.body)); string(got) != c.plain || err != nil {
			t.Errorf("%s: got %s, %v; want %s", c.name, got, err, c.plain)
		}
	}
}

var badBodies = []struct{ label, body, message string }{
	{"jms-object-json", `{}`, "not labelled as a map"},
	{LabelJSON, "{\"a\":\"\xff\"}", "not UTF-8"},
	{LabelJSON, ``, "unexpected end"},
	{LabelJSON, `{"map":""} x`, "invalid character"},
	{LabelJSON, `7`, "neither an object nor an array"},
	{LabelJSON, `{"map":"text"}`, `bare value "text"`},
	{LabelJSON, `{"map":{"entry":{"string":"k"}}}`, "a name and a value"},
	{LabelJSON, `{"map":{"entry":{"int":[1,2]}}}`, "no name"},
	{LabelJSON, `{"map":{"entry":{"string":{"a":1},"int":2}}}`, "no name"},
	{LabelJSON, strings.Repeat(`{"list":`, 102) + `""` + strings.Repeat("}", 102), "nested more than 100"},
	{LabelXML, ``, "not one XML element"},
	{LabelXML, `<map/><map/>`, "not one XML element"},
	{LabelXML, `words<map/>`, "not one XML element"},
	{LabelXML, `<map>`, "unexpected EOF"},
	{LabelXML, `</map>`, "unexpected end element"},
	{LabelXML, `<pojo/>`, `root is "pojo"`},
	{LabelXML, `<!DOCTYPE map [<!ENTITY e "x">]>` + xmlEntry("<string>&e;</string>"), "invalid character entity"},
	{LabelXML, xmlEntry("<int>1.5</int>"), `"1.5" is not a valid int`},
	{LabelXML, xmlEntry(`<double>1,"forged":2</double>`), "not a valid double"},
	{LabelXML, xmlEntry("<boolean>yes</boolean>"), "not a valid boolean"},
	{LabelXML, xmlEntry("<java.io.File>f</java.io.File>"), "not a type that a JMS map can hold"},
	{LabelXML, strings.Repeat("<list>", 101), "nested more than 100"},
}

func TestBrokenMapsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	for _, c := range badBodies {
		if got, err := ToPlain(c.label, []byte(c.body)); err == nil || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%.60s: got %s, %v; want the error %q", c.body, got, err, c.message)
		}
	}
}

func TestAMapHasABoundedNumberOfElements(t *testing.T) {
	t.Parallel()
	for label, body := range map[string]string{
		LabelXML:  "<list>" + strings.Repeat("<null/>", maxElements) + "</list>",
		LabelJSON: `{"list":{"int":[` + strings.Repeat("0,", maxElements) + "0]}}",
	} {
		if _, err := ToPlain(label, []byte(body)); err == nil || !strings.Contains(err.Error(), "elements") {
			t.Errorf("%s: got %v", label, err)
		}
	}
}

// It is not parallel, since it counts the whole process's allocations.
func TestTextInManyPiecesIsNotCopiedAgainAndAgain(t *testing.T) {
	const pieces = 20_000
	for label, body := range map[string]string{
		LabelXML:  xmlEntry("<string>" + strings.Repeat("some text<!---->", pieces) + "</string>"),
		LabelJSON: `{"map":[` + strings.Repeat(`"            ",`, pieces) + `""]}`,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if _, err := ToPlain(label, []byte(body)); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 200*uint64(len(body)) {
			t.Errorf("%s: a body of %d bytes allocated %d", label, len(body), used)
		}
	}
}

func TestObjectsTakeTheFormOfAMap(t *testing.T) {
	t.Parallel()
	const typed = `{"map":{"entry":{"string":"n","short":7}}}`
	for _, c := range []struct{ label, body, entries string }{
		{"", `{}`, ``},
		{"", `{"n": 7, "s": "x"}`, `{"string":"n","int":7},{"string":["s","x"]}`},
		{"", `{"l":2147483648,"d":1.0}`, `{"string":"l","long":2147483648},{"string":"d","double":1.0}`},
		{"", `{"b":false,"z":null}`, `{"string":"b","boolean":false},{"string":"z","null":""}`},
		{"", `{"o":{"a":[1]}}`, `{"string":["o","{\"a\":[1]}"]}`},
		{LabelJSON, `{"n":7}`, `{"string":"n","int":7}`},
		{LabelXML, xmlEntry("<int>7</int>"), `{"string":"k","int":7}`},
	} {
		if got, ok := FromAny(c.label, []byte(c.body)); !ok || string(got) != `{"map":{"entry":[`+c.entries+`]}}` {
			t.Errorf("%s: got %s, %v; want the entries %s", c.body, got, ok, c.entries)
		}
	}
	if got, _ := FromAny(LabelJSON, []byte(typed)); string(got) != typed {
		t.Errorf("a map lost its sender's types: %s", got)
	}
	for _, c := range [][2]string{{"", ""}, {"", "[1]"}, {"", "7"}, {"", `{"a":1} x`}, {"", `{"a":`}, {"TEXT", "{}"}, {LabelXML, "<list/>"}} {
		if got, ok := FromAny(c[0], []byte(c[1])); ok {
			t.Errorf("%q became %s", c, got)
		}
	}
}

func TestAFlatObjectSurvivesBeingAMap(t *testing.T) {
	t.Parallel()
	name := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"map", "entry", "string", "list", "7"}))
	value := rapid.OneOf(name.AsAny(), rapid.Int64().AsAny(), rapid.Float64Range(-1e300, 1e300).AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil))
	rapid.Check(t, func(t *rapid.T) {
		object, err := json.Marshal(rapid.MapOf(name, value).Draw(t, "object"))
		if err != nil {
			t.Fatal(err)
		}
		asMap, _ := FromAny("", object)
		plain, err := ToPlain(LabelJSON, asMap)
		var got, want any
		if err != nil || json.Unmarshal(plain, &got) != nil || json.Unmarshal(object, &want) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %s, and then %s, %v", object, asMap, plain, err)
		}
	})
}

func FuzzWhatComesOutIsJSON(f *testing.F) {
	for _, c := range goodBodies {
		f.Add([]byte(c.body))
	}
	for _, c := range badBodies {
		f.Add([]byte(c.body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, label := range []string{LabelJSON, LabelXML} {
			if plain, err := ToPlain(label, body); err == nil && !json.Valid(plain) {
				t.Fatalf("%s: %q became %q", label, body, plain)
			}
			if asMap, ok := FromAny(label, body); ok {
				if _, err := ToPlain(LabelJSON, asMap); err != nil {
					t.Fatalf("%s: %q became %q: %v", label, body, asMap, err)
				}
			}
		}
	})
}
