package frame

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxCommandBytes is longer than any command with its line end.
	maxCommandBytes = 16
	// keptHeaders is the largest list of headers that an idle parser holds on to.
	keptHeaders = 16
)

var (
	errNoCommand = errors.New("the input does not start with a STOMP command")
	// errBadConnect quotes nothing, since the line may be a passcode or a part of one.
	errBadConnect = errors.New("a header line of CONNECT is not name:value, or is not UTF-8")
)

// Parser decodes a stream of frames. It remembers how far it has looked into an unfinished frame,
// so that no byte is searched twice.
type Parser struct {
	// Version is empty until it has been agreed.
	Version                                  Version
	MaxHeaders, MaxHeaderBytes, MaxBodyBytes int
	// Lenient makes the best of header lines that break the rules, as brokers pass them on from their
	// other protocols.
	Lenient bool

	frame     Frame
	scanned   int // bytes of the unfinished frame that hold no end
	lineStart int
	bodyStart int // zero until the head is complete
	bodyBytes int // negative if the frame has no content-length
}

// Parse returns the first frame of data and its size, which is 0 if the frame is not complete. The
// next call must then pass the same bytes, with more. A size with no frame is heart-beats.
//
// The frame is valid until the next call, and its body shares the memory of data. With an error it
// has the headers that could be read.
func (p *Parser) Parse(data []byte) (*Frame, int, error) {
	if p.scanned == 0 {
		if beats := heartBeats(data); beats > 0 || len(data) == 0 || string(data) == "\r" {
			return nil, beats, nil
		}
		if p.frame = (Frame{Headers: p.frame.Headers[:0]}); cap(p.frame.Headers) > keptHeaders {
			p.frame.Headers = nil
		}
	}
	if p.bodyStart == 0 {
		if err := p.findHead(data); err != nil {
			return &p.frame, 0, err
		}
		if p.bodyStart == 0 {
			return nil, 0, nil
		}
		if err := p.parseHead(string(data[:p.bodyStart])); err != nil {
			return &p.frame, 0, err
		}
	}
	end, err := p.findEnd(data)
	if err != nil {
		return &p.frame, 0, err
	} else if end < 0 {
		return nil, 0, nil
	}
	p.frame.Body = data[p.bodyStart:end]
	p.scanned, p.lineStart, p.bodyStart = 0, 0, 0
	return &p.frame, end + 1, nil
}

// Unfinished returns the size of the frame that Parse last found incomplete, or 0 if it does not say.
func (p *Parser) Unfinished() int {
	if p.bodyStart == 0 || p.bodyBytes < 0 {
		return 0
	}
	return p.bodyStart + p.bodyBytes + 1
}

func heartBeats(data []byte) (n int) {
	for {
		switch {
		case n < len(data) && data[n] == '\n':
			n++
		case n+1 < len(data) && data[n] == '\r' && data[n+1] == '\n':
			n += 2
		default:
			return n
		}
	}
}

// findHead sets bodyStart if data holds the empty line that ends the head.
func (p *Parser) findHead(data []byte) error {
	if p.lineStart == 0 && !couldBeCommand(data) {
		return errNoCommand
	}
	// Looking no further than the limit gives the same verdict however the input is split.
	window := data[:min(len(data), p.MaxHeaderBytes+maxCommandBytes)]
	from := p.scanned
	for p.bodyStart == 0 {
		i := bytes.IndexByte(window[p.scanned:], '\n')
		if i < 0 {
			p.scanned = len(window)
			break
		}
		p.scanned += i + 1
		if length := p.scanned - p.lineStart; length == 1 || length == 2 && data[p.lineStart] == '\r' {
			p.bodyStart = p.scanned
		}
		p.lineStart = p.scanned
	}
	if !p.Lenient && bytes.IndexByte(data[from:p.scanned], 0) >= 0 {
		return errors.New("a frame has a NUL before the empty line that ends its headers")
	}
	if p.bodyStart == 0 && len(data) > len(window) {
		p.keepReceipt(string(data[:p.lineStart]))
		key := "limits.max_header_bytes"
		if p.Version == "" {
			key = "limits.max_connect_size"
		}
		return fmt.Errorf("a frame's headers are over %d bytes (%s)", p.MaxHeaderBytes, key)
	}
	return nil
}

// keepReceipt finds the one header that the answer needs in the whole lines of a head that is over
// a limit.
func (p *Parser) keepReceipt(head string) {
	_, rest, found := strings.Cut(head, "\nreceipt:")
	line, _, _ := strings.Cut(rest, "\n")
	if header, err := parseHeader("receipt:"+strings.TrimSuffix(line, "\r"), p.Version.escaping("")); found && err == nil {
		p.frame.Headers = append(p.frame.Headers, header)
	}
}

// couldBeCommand lets a client of another protocol be refused at its first bytes.
func couldBeCommand(data []byte) bool {
	for i, b := range data {
		switch {
		case i > 0 && b == '\n':
			return true
		case i == maxCommandBytes, b != '\r' && (b|0x20 < 'a' || b|0x20 > 'z'):
			return false
		}
	}
	return true
}

func (p *Parser) parseHead(head string) error {
	f, whole := &p.frame, head
	f.Command, head, _ = strings.Cut(head, "\n")
	// Only 1.2 has CR LF, but a client of any version that ends its command so means it.
	command, crlf := strings.CutSuffix(f.Command, "\r")
	f.Command, crlf = command, crlf || p.Version == V12 || p.Version == ""
	escaping := p.Version.escaping(command)
	var problem error
	for {
		var line string
		if line, head, _ = strings.Cut(head, "\n"); head == "" {
			break
		}
		if len(f.Headers) == p.MaxHeaders {
			p.keepReceipt(whole)
			return fmt.Errorf("a frame has more than %d headers (limits.max_headers)", p.MaxHeaders)
		}
		if crlf {
			line = strings.TrimSuffix(line, "\r")
		}
		if p.Lenient {
			f.Headers = appendMended(f.Headers, line, escaping)
			continue
		}
		// The rest is still read after a bad header, since the answer needs the frame's receipt.
		if header, err := parseHeader(line, escaping); err == nil {
			f.Headers = append(f.Headers, header)
		} else if problem == nil {
			problem = err
		}
	}
	if problem != nil && (strings.EqualFold(command, "CONNECT") || strings.EqualFold(command, "STOMP")) {
		return errBadConnect
	} else if problem != nil {
		return problem
	}
	return p.parseLength()
}

func parseHeader(line string, escaping Version) (Header, error) {
	name, value, found := strings.Cut(line, ":")
	if !found || name == "" {
		return Header{}, fmt.Errorf("the header line %.100q is not name:value", line)
	}
	if !utf8.ValidString(line) {
		return Header{}, fmt.Errorf("the header %.100q is not UTF-8", name)
	}
	name, nameOK := escaping.unescape(name)
	value, valueOK := escaping.unescape(value)
	if !nameOK || !valueOK {
		return Header{}, fmt.Errorf("the header line %.100q has an escape that STOMP %s does not define", line, escaping)
	}
	return Header{Name: name, Value: value}, nil
}

// appendMended skips a line that is no header, replaces what is not text, and takes a name or value
// with an unknown escape as it is written.
func appendMended(headers []Header, line string, escaping Version) []Header {
	name, value, found := strings.Cut(strings.ReplaceAll(strings.ToValidUTF8(line, "\uFFFD"), "\x00", "\uFFFD"), ":")
	if !found || name == "" {
		return headers
	}
	if plain, ok := escaping.unescape(name); ok {
		name = plain
	}
	if plain, ok := escaping.unescape(value); ok {
		value = plain
	}
	return append(headers, Header{Name: name, Value: value})
}

func (p *Parser) parseLength() error {
	p.bodyBytes = -1
	text, found := p.frame.Lookup("content-length")
	if !found {
		return nil
	}
	length, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return fmt.Errorf("content-length %.100q is not a number of bytes", text)
	}
	if length > uint64(p.MaxBodyBytes) {
		return p.tooLarge()
	}
	p.bodyBytes = int(length)
	return nil
}

func (p *Parser) tooLarge() error {
	return fmt.Errorf("the body is too large: the limit is %d bytes (max_message_size)", p.MaxBodyBytes)
}

// findEnd returns the index of the frame's NUL, or -1 if it has not arrived.
func (p *Parser) findEnd(data []byte) (int, error) {
	if p.bodyBytes >= 0 {
		switch end := p.bodyStart + p.bodyBytes; {
		case end >= len(data):
			return -1, nil
		case data[end] != 0:
			return 0, fmt.Errorf("content-length is %d, but the body does not end there; it must count bytes, not characters", p.bodyBytes)
		default:
			return end, nil
		}
	}
	limit := p.bodyStart + p.MaxBodyBytes + 1
	window := data[:min(len(data), limit)]
	if i := bytes.IndexByte(window[p.scanned:], 0); i >= 0 {
		return p.scanned + i, nil
	}
	if p.scanned = len(window); p.scanned == limit {
		return 0, p.tooLarge()
	}
	return -1, nil
}
