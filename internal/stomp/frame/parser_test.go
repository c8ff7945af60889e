package frame

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// outcome is all that a parser made of a stream.
type outcome struct {
	frames  []Frame
	err     string
	receipt string // of the frame that failed
	unread  int
}

func (o outcome) String() string {
	return fmt.Sprintf("%q, error %q, receipt %q, %d bytes unread", o.frames, o.err, o.receipt, o.unread)
}

// parse feeds a parser as a connection would. Each call gets a new buffer and the old one is
// overwritten, since a connection moves its bytes between reads.
func parse(p Parser, pieces ...string) (o outcome) {
	var data []byte
	for _, piece := range pieces {
		old := data
		data = append(bytes.Clone(old), piece...)
		clear(old)
		for len(data) > 0 {
			f, size, err := p.Parse(data)
			if err != nil {
				o.err, o.receipt = err.Error(), f.Get("receipt")
				return o
			} else if size == 0 {
				break
			} else if f != nil {
				o.frames = append(o.frames, Frame{f.Command, slices.Clone(f.Headers), bytes.Clone(f.Body)})
			}
			data = data[size:]
		}
	}
	o.unread = len(data)
	return o
}

func smallParser(v Version) Parser {
	return Parser{Version: v, MaxHeaders: 4, MaxHeaderBytes: 100, MaxBodyBytes: 20}
}

// parseEverySplit returns the outcome of a whole stream, which no way of splitting it may change.
func parseEverySplit(t *testing.T, v Version, wire string) outcome {
	t.Helper()
	whole := parse(smallParser(v), wire)
	var single []string
	for i := range len(wire) {
		single = append(single, wire[i:i+1])
		if got := parse(smallParser(v), wire[:i], wire[i:]); got.String() != whole.String() {
			t.Fatalf("%q: %q split at %d gives %v, and whole %v", v, wire, i, got, whole)
		}
	}
	if got := parse(smallParser(v), single...); got.String() != whole.String() {
		t.Fatalf("%q: %q byte by byte gives %v, and whole %v", v, wire, got, whole)
	}
	return whole
}

func send(body string, pairs ...string) []Frame {
	return []Frame{{"SEND", headers(pairs...), []byte(body)}}
}

var goodStreams = []struct {
	name     string
	versions []Version
	wire     string
	want     []Frame
}{
	{"no headers and no body", allVersions, "SEND\n\n\x00", send("")},
	{"a body up to the NUL", allVersions, "SEND\nk:v\n\na\n\nb\x00", send("a\n\nb", "k", "v")},
	{"a counted body with NULs", allVersions, "SEND\ncontent-length:3\n\n\x00a\x00\x00", send("\x00a\x00", "content-length", "3")},
	{"a count of zero", allVersions, "SEND\ncontent-length:0\n\n\x00", send("", "content-length", "0")},
	{"a padded count", allVersions, "SEND\ncontent-length: 1\n\na\x00", send("a", "content-length", " 1")},
	{"the first of two counts", allVersions, "SEND\ncontent-length:1\ncontent-length:x\n\na\x00", send("a", "content-length", "1", "content-length", "x")},
	{"repeats in order", allVersions, "SEND\nk:2\nj:\nk:1\n\n\x00", send("", "k", "2", "j", "", "k", "1")},
	{"spaces are kept", allVersions, "SEND\n k : v \n\n\x00", send("", " k ", " v ")},
	{"a bare colon in a value", allVersions, "SEND\nk:ID:a:1\n\n\x00", send("", "k", "ID:a:1")},
	{"four-byte characters", allVersions, "SEND\n😀:😀\n\n😀\x00", send("😀", "😀", "😀")},
	{"CR LF throughout", allVersions, "SEND\r\nk:v\r\n\r\nb\r\n\x00", send("b\r\n", "k", "v")},
	{"heart-beats around frames", allVersions, "\n\r\nSEND\n\n1\x00\r\n\nSEND\n\n2\x00\n", append(send("1"), send("2")...)},
	{"heart-beats alone", allVersions, "\n\r\n\n", nil},
	{"the most headers", allVersions, "SEND\na:\nb:\nc:\nd:\n\n\x00", send("", "a", "", "b", "", "c", "", "d", "")},
	{"the largest body", allVersions, "SEND\n\n" + strings.Repeat("b", 20) + "\x00", send(strings.Repeat("b", 20))},
	{"the largest counted body", allVersions, "SEND\ncontent-length:20\n\n" + strings.Repeat("\x00", 21), send(strings.Repeat("\x00", 20), "content-length", "20")},
	{"the largest headers", allVersions, "SEND\nk:" + strings.Repeat("v", 97) + "\n\n\x00", send("", "k", strings.Repeat("v", 97))},
	{"backslashes mean nothing", []Version{V10}, "SEND\nk:a\\n\\t\\\n\n\x00", send("", "k", `a\n\t\`)},
	{"escapes", []Version{V11, V12}, "SEND\na\\cb:\\n\\c\\\\n\n\n\x00", send("", "a:b", "\n:\\n")},
	{"an escaped CR", []Version{V12}, "SEND\nk:\\r\r\n\n\x00", send("", "k", "\r")},
	{"a last CR belongs to the value", []Version{V10, V11}, "SEND\nk:v\r\n\n\x00", send("", "k", "v\r")},
	{"a last CR ends the line", []Version{"", V12}, "SEND\nk:v\r\n\n\x00", send("", "k", "v")},
	{"CONNECT has no escapes", []Version{"", V12}, "CONNECT\npasscode:a\\b:c\n\n\x00", []Frame{{"CONNECT", headers("passcode", `a\b:c`), nil}}},
}

func TestGoodFramesAreParsedHoweverTheyAreSplit(t *testing.T) {
	t.Parallel()
	for _, c := range goodStreams {
		t.Run(c.name, func(t *testing.T) {
			for _, v := range c.versions {
				if got, want := parseEverySplit(t, v, c.wire), (outcome{frames: c.want}); got.String() != want.String() {
					t.Errorf("%q: got %v, want %v", v, got, want)
				}
			}
		})
	}
}

var badStreams = []struct {
	name                   string
	versions               []Version
	wire, message, receipt string
}{
	{"HTTP", allVersions, "GET /", "does not start with a STOMP command", ""},
	{"MQTT", allVersions, "\x10", "does not start with a STOMP command", ""},
	{"TLS", allVersions, "\x16\x03", "does not start with a STOMP command", ""},
	{"a NUL between frames", allVersions, "SEND\nreceipt:old\n\n\x00\x00", "does not start with a STOMP command", ""},
	{"an endless command", allVersions, strings.Repeat("A", 17), "does not start with a STOMP command", ""},
	{"no empty line", allVersions, "SEND\nk:v\n\x00", "NUL before the empty line", ""},
	{"a NUL in a header", allVersions, "SEND\nk:\x00\n\n\x00", "NUL before the empty line", ""},
	{"no colon", allVersions, "SEND\nnonsense\nreceipt:r\n\n\x00", `"nonsense" is not name:value`, "r"},
	{"no name", allVersions, "SEND\n:v\nreceipt:r\n\n\x00", `":v" is not name:value`, "r"},
	{"not UTF-8", allVersions, "SEND\nk:\xff\nreceipt:r\n\n\x00", `"k" is not UTF-8`, "r"},
	{"an unknown escape", []Version{V11, V12}, "SEND\nk:\\t\nreceipt:r\n\n\x00", "has an escape that STOMP", "r"},
	{"an unknown escape in a name", []Version{V11, V12}, "SEND\n\\k:v\n\n\x00", "has an escape that STOMP", ""},
	{"half an escape", []Version{V11, V12}, "SEND\nk:v\\\n\n\x00", "has an escape that STOMP", ""},
	{"the escape of a later version", []Version{V11}, "SEND\nk:\\r\n\n\x00", "STOMP 1.1 does not define", ""},
	{"a negative count", allVersions, "SEND\ncontent-length:-1\n\n", `"-1" is not a number of bytes`, ""},
	{"an empty count", allVersions, "SEND\ncontent-length:\n\n", `"" is not a number of bytes`, ""},
	{"a count of characters", allVersions, "SEND\nreceipt:r\ncontent-length:1\n\né\x00", "count bytes, not characters", "r"},
	{"a count over the limit, before the body", allVersions, "SEND\nreceipt:r\ncontent-length:21\n\n", "20 bytes (max_message_size)", "r"},
	{"a count over 64 bits", allVersions, "SEND\ncontent-length:99999999999999999999\n\n", "max_message_size", ""},
	{"an uncounted body over the limit", allVersions, "SEND\nreceipt:r\n\n" + strings.Repeat("b", 21), "max_message_size", "r"},
	{"too many headers", allVersions, "SEND\nreceipt:r\nb:\nc:\nd:\ne:\n\n\x00", "4 headers (limits.max_headers)", "r"},
	{"too many headers before the receipt", allVersions, "SEND\na:\nb:\nc:\nd:\ne:\nreceipt:r\n\n\x00", "4 headers (limits.max_headers)", "r"},
	{"endless headers", allVersions, "SEND\nk:" + strings.Repeat("v", 120), "100 bytes (limits.max_header_bytes)", ""},
	{"endless headers after a receipt", allVersions, "SEND\nreceipt:r\nk:" + strings.Repeat("v", 120), "limits.max_header_bytes", "r"},
	{"an endless receipt", allVersions, "SEND\nreceipt:" + strings.Repeat("r", 120), "limits.max_header_bytes", ""},
	{"an endless CONNECT", []Version{""}, "CONNECT\nk:" + strings.Repeat("v", 120), "100 bytes (limits.max_connect_size)", ""},
}

func TestBadFramesAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	for _, c := range badStreams {
		t.Run(c.name, func(t *testing.T) {
			for _, v := range c.versions {
				if got := parseEverySplit(t, v, c.wire); !strings.Contains(got.err, c.message) || got.receipt != c.receipt {
					t.Errorf("%q: got %v, want the error %q and the receipt %q", v, got, c.message, c.receipt)
				}
			}
		})
	}
}

func TestAFrameCostsOneAllocation(t *testing.T) {
	p, wire := smallParser(V12), []byte("SEND\ndestination:/topic/a\nreceipt:1\ncontent-length:4\n\nbody\x00")
	allocations := testing.AllocsPerRun(100, func() {
		if _, size, err := p.Parse(wire); size != len(wire) || err != nil {
			t.Fatal(size, err)
		}
	})
	if allocations > 1 {
		t.Errorf("a frame costs %v allocations, and needs one for its head", allocations)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range goodStreams {
		f.Add(c.wire)
	}
	for _, c := range badStreams {
		f.Add(c.wire)
	}
	f.Fuzz(func(t *testing.T, wire string) {
		wire = wire[:min(len(wire), 200)] // past every limit, and every split is tried
		for _, v := range []Version{"", V10, V11, V12} {
			for _, parsed := range parseEverySplit(t, v, wire).frames {
				if len(parsed.Headers) > 4 || len(parsed.Body) > 20 {
					t.Fatalf("%q: %q is over the limits", v, parsed)
				}
				checkWrittenAgain(t, v, parsed)
			}
		}
	})
}

// checkWrittenAgain checks that what was parsed can be written, and then reads the same.
func checkWrittenAgain(t *testing.T, v Version, f Frame) {
	if strings.Contains(f.Command, "\r") || slices.ContainsFunc(f.Headers, func(h Header) bool { return !canCarry(v.escaping(f.Command), h) }) {
		return
	}
	p := smallParser(v)
	p.MaxHeaderBytes *= 3 // escapes take room
	if got, want := parse(p, string(v.Append(nil, &f))), (outcome{frames: []Frame{f}}); got.String() != want.String() {
		t.Fatalf("%q: got %v, want %v", v, got, want)
	}
}
