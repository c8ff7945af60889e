package transport

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"pontoon/configs"
	"pontoon/internal/budget"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// script is a socket that has its input in pieces. Once it is interrupting, every other read times out.
type script struct {
	net.Conn
	input                  []byte
	pieceBytes             int
	interrupting, timedOut bool
	output                 bytes.Buffer
}

func (s *script) RemoteAddr() net.Addr        { return new(net.TCPAddr) }
func (s *script) Write(p []byte) (int, error) { return s.output.Write(p) }

func (s *script) Read(p []byte) (int, error) {
	if s.timedOut = s.interrupting && !s.timedOut; s.timedOut {
		return 0, os.ErrDeadlineExceeded
	} else if len(s.input) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), s.pieceBytes)], s.input)
	s.input = s.input[n:]
	return n, nil
}

func masked(first byte, payload string) []byte {
	frame := new(WebSocket).AppendHeader(nil, []byte(payload))
	frame[0], frame[1] = first, frame[1]|0x80
	key := []byte{1, 2, 3, 4}
	frame = append(frame, key...)
	for i := range len(payload) {
		frame = append(frame, payload[i]^key[i%4])
	}
	return frame
}

func TestAStreamIsTheSameHoweverItIsSplitAndInterrupted(t *testing.T) {
	const opening = "PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\nGET /x HTTP/1.1\r\nHost: h\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
	long := strings.Repeat("0123456789", 300)
	frames := slices.Concat(masked(0x81, "a"), masked(0x82, ""), masked(0x02, "b"), masked(0x89, "ping"), masked(0x80, long), masked(0x82, "c"))
	for name, end := range map[string]struct{ frame, answer string }{
		"a close":           {string(masked(0x88, "\x03\xe9")), "\x88\x02\x03\xe9"},
		"an unknown opcode": {string(masked(0x83, "x")), "\x03\xea"},
		"no mask":           {"\x82\x01x", "\x88"},
		"half a header":     {"\x82", "\x88"},
	} {
		for _, pieceBytes := range []int{1, 7, 600, 1 << 20} {
			socket := &script{input: slices.Concat([]byte(opening), frames, []byte(end.frame)), pieceBytes: pieceBytes}
			layers := Layers{Listener: &configs.Listener{Protocol: "mqtt", WebSocket: true, ProxyProtocol: true}}
			stream, err := layers.Open(t.Context(), socket, &budget.New(budget.Limits{}).Open(nil).Reading)
			if err != nil || stream.Remote.String() != "192.0.2.1:1" {
				t.Fatalf("%s in pieces of %d: opened for %v with %v", name, pieceBytes, stream.Remote, err)
			}
			socket.interrupting = true
			var got []byte
			for buffer := make([]byte, 256); err == nil || errors.Is(err, os.ErrDeadlineExceeded); {
				var n int
				n, err = stream.Read(buffer)
				got = append(got, buffer[:n]...)
			}
			stream.StopReading()
			_ = stream.Finish()
			_, answers, _ := strings.Cut(socket.output.String(), "\r\n\r\n")
			if string(got) != "ab"+long+"c" || !strings.HasPrefix(answers, "\x8a\x04ping\x88") || !strings.Contains(answers, end.answer) {
				t.Errorf("%s in pieces of %d: read %d bytes until %v, and answered %q", name, pieceBytes, len(got), err, answers)
			}
		}
	}
}
