package frame

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	_ "pontoon/internal/seeded"
)

var allVersions = []Version{V10, V11, V12}

// headers pairs up names and values.
func headers(pairs ...string) []Header {
	var list []Header
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, Header{Name: pair[0], Value: pair[1]})
	}
	return list
}

func TestHeadersAreEscapedAsTheVersionSays(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, value, v10, v11, v12 string }{
		{"k", "plain é", "k:plain é", "k:plain é", "k:plain é"},
		{"k", "", "k:", "k:", "k:"},
		{"k", " padded ", "k: padded ", "k: padded ", "k: padded "},
		{"k", "a:b", "k:a:b", `k:a\cb`, `k:a\cb`},
		{"a:b", "v", `a\cb:v`, `a\cb:v`, `a\cb:v`},
		{"k", `a\b`, `k:a\b`, `k:a\\b`, `k:a\\b`},
		{"k", "a\nb", `k:a\nb`, `k:a\nb`, `k:a\nb`},
		{"k", "a\rb", `k:a\rb`, "k:a\rb", `k:a\rb`},
		{"k", "a\x00b", "k:a\uFFFDb", "k:a\uFFFDb", "k:a\uFFFDb"},
	} {
		for version, want := range map[Version]string{V10: c.v10, V11: c.v11, V12: c.v12} {
			if got := string(version.AppendHeader(nil, c.name, c.value)); got != want+"\n" {
				t.Errorf("%s writes %q and %q as %q, want %q", version, c.name, c.value, got, want+"\n")
			}
		}
	}
}

func TestFramesThatSettleTheVersionAreNotEscaped(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"CONNECT", "STOMP", "CONNECTED"} {
		got := string(V12.Append(nil, &Frame{Command: command, Headers: headers("k", `a:b\c`)}))
		if want := command + "\nk:a:b\\c\n\n\x00"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheFirstOfRepeatedHeadersCounts(t *testing.T) {
	t.Parallel()
	f := Frame{Headers: headers("a", "", "a", "2", "b", "3", "b", "4")}
	if value, found := f.Lookup("a"); value != "" || !found {
		t.Errorf("a is %q, %v", value, found)
	}
	if _, found := f.Lookup("B"); found || f.Get("b") != "3" {
		t.Errorf("B is found: %v; b is %q", found, f.Get("b"))
	}
}

// canCarry says from the specifications which headers a version can write.
func canCarry(v Version, h Header) bool {
	both := h.Name + h.Value
	return !strings.Contains(both, "\x00") &&
		(v != V10 || !strings.ContainsAny(both, "\r\n") && !strings.Contains(h.Name, ":"))
}

// checkHeaderStaysOne writes a header between two others, and reads the frame back.
func checkHeaderStaysOne(t rapid.TB, v Version, h Header) {
	sent := Frame{Command: "MESSAGE", Headers: []Header{{Name: "first", Value: "1"}, h, {Name: "last", Value: "2"}}, Body: []byte("body")}
	wire := v.Append(nil, &sent)
	got := parse(Parser{Version: v, MaxHeaders: 10, MaxHeaderBytes: len(wire), MaxBodyBytes: 10}, string(wire))
	if got.err != "" || len(got.frames) != 1 || got.unread != 0 {
		t.Fatalf("%s: %q reads as %+v", v, wire, got)
	}
	f := got.frames[0]
	if len(f.Headers) != 3 || f.Headers[0] != sent.Headers[0] || f.Headers[2] != sent.Headers[2] || string(f.Body) != "body" {
		t.Fatalf("%s: %q changed its frame into %q", v, h, f)
	}
	back := f.Headers[1]
	if canCarry(v, h) && back != h {
		t.Fatalf("%s: %q came back as %q", v, h, back)
	}
	if back.Name != h.Name && !strings.ContainsAny(back.Name, "\\\uFFFD") {
		t.Fatalf("%s: the name %q passes for %q", v, h.Name, back.Name)
	}
}

func TestAnyHeaderComesBackAsOneHeader(t *testing.T) {
	t.Parallel()
	awkward := rapid.RuneFrom([]rune("\\:\n\r\x00 cnré😀"))
	rapid.Check(t, func(t *rapid.T) {
		h := Header{Name: rapid.StringOfN(awkward, 1, 8, -1).Draw(t, "name"), Value: rapid.StringOf(awkward).Draw(t, "value")}
		for _, v := range allVersions {
			checkHeaderStaysOne(t, v, h)
		}
	})
}

func FuzzNoHeaderForgesAnother(f *testing.F) {
	f.Add("k", "v\ndestination:/topic/forged")
	f.Add("k", "v\r\n\r\nbody\x00MESSAGE\n")
	f.Add("destination:/topic/forged\nk", `\`)
	f.Add("content-length:0\r", "\r")
	f.Add("\r", "")
	f.Fuzz(func(t *testing.T, name, value string) {
		if name == "" || name == "content-length" || !utf8.ValidString(name) || !utf8.ValidString(value) {
			t.Skip("the callers never write these")
		}
		for _, v := range allVersions {
			checkHeaderStaysOne(t, v, Header{Name: name, Value: value})
		}
	})
}
