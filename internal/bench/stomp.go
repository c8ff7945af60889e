package bench

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pontoon/internal/dial"
	"pontoon/internal/stomp/frame"
)

// requestReceipt is the receipt of every frame but a SEND, which has a number.
const requestReceipt = "request"

var errNotSTOMP = errors.New("the server does not speak STOMP 1.2")

// stomp is the client's side of STOMP 1.2.
type stomp struct {
	server                dial.Target
	clientID, destination string
	guaranteed, durable   bool
	prefetch              int
	names                 spelling
	// watched counts the further subscriptions, which need ids.
	watched int

	// A SEND is one of the starts, which name the topics, and then the headers that all have.
	starts  [][]byte
	turn    int
	headers []byte
}

// encode takes headers as names and values in turn, and leaves out the empty ones.
func encode(command string, headers ...string) []byte {
	f := frame.Frame{Command: command}
	for pair := range slices.Chunk(headers, 2) {
		if pair[1] != "" {
			f.Headers = append(f.Headers, frame.Header{Name: pair[0], Value: pair[1]})
		}
	}
	return frame.V12.Append(nil, &f)
}

func (s *stomp) connect() []byte {
	password, _ := s.server.User.Password()
	return encode("CONNECT", "accept-version", string(frame.V12), "host", s.server.VirtualHost, "client-id", s.clientID,
		"login", s.server.User.Username(), "passcode", password)
}

// subscription returns the headers that name the subscription. STOMP has no standard for a durable
// one, so these are Artemis's, ActiveMQ's and RabbitMQ's together.
func (s *stomp) subscription() []string {
	headers := []string{"id", s.clientID, "destination", s.destination, "receipt", requestReceipt}
	if s.durable {
		headers = append(headers, "durable-subscription-name", s.clientID, "activemq.subscriptionName", s.clientID,
			"durable", "true", "auto-delete", "false")
	}
	return headers
}

func (s *stomp) subscribe() []byte {
	headers := s.subscription()
	if prefetch := strconv.Itoa(s.prefetch); s.guaranteed {
		headers = append(headers, "ack", "client-individual", "prefetch-count", prefetch, "activemq.prefetchSize", prefetch)
	}
	return encode("SUBSCRIBE", headers...)
}

func (s *stomp) watch(filters []levels) (frames []byte) {
	for i, filter := range filters {
		receipt := ""
		if s.watched++; i == len(filters)-1 {
			receipt = requestReceipt // it covers the frames before it
		}
		frames = append(frames, encode("SUBSCRIBE", "id", strconv.Itoa(s.watched), "destination", s.names.spell(filter), "receipt", receipt)...)
	}
	return frames
}

func (s *stomp) unsubscribe() []byte { return encode("UNSUBSCRIBE", s.subscription()...) }

func (s *stomp) disconnect() []byte { return encode("DISCONNECT", "receipt", requestReceipt) }

func (s *stomp) terms() terms { return terms{window: packetIDs} }

func (s *stomp) prepare(o outline) {
	for _, name := range o.topics {
		s.starts = append(s.starts, frame.V12.AppendHeader([]byte("SEND\n"), "destination", s.names.spell(name)))
	}
	s.headers = frame.V12.AppendHeader(nil, "content-length", strconv.Itoa(o.bodyBytes))
	if len(o.headers) > 0 {
		s.headers = frame.V12.AppendHeader(s.headers, "content-type", contentType)
		s.headers = frame.V12.AppendHeader(s.headers, "correlation-id", correlation)
	}
	for _, header := range o.headers {
		s.headers = frame.V12.AppendHeader(s.headers, header[0], header[1])
	}
}

func (s *stomp) publish(dst []byte, id uint16, body []byte) []byte {
	dst = append(append(dst, s.starts[s.turn]...), s.headers...)
	if s.turn++; s.turn == len(s.starts) {
		s.turn = 0
	}
	if s.guaranteed {
		dst = append(strconv.AppendUint(append(dst, "persistent:true\nreceipt:"...), uint64(id), 10), '\n')
	}
	return append(append(append(dst, '\n'), body...), 0)
}

// scanned is a frame with the headers that matter to a load, still escaped.
type scanned struct {
	command, ack, receipt, message, body []byte
}

func (s *stomp) decode(data []byte, e *event) (int, error) {
	if data[0] == '\n' || data[0] == '\r' {
		return 1, nil
	} else if data[0] < 'A' || data[0] > 'Z' {
		return 0, errNotSTOMP
	}
	var f scanned
	size, err := f.scan(data)
	if size == 0 {
		return 0, err
	}
	switch string(f.command) {
	case "MESSAGE":
		if e.kind, e.data = delivered, f.body; s.guaranteed {
			e.replies = append(append(append(e.replies, "ACK\nid:"...), f.ack...), "\n\n\x00"...)
		}
	case "RECEIPT":
		if id := number(f.receipt); id > 0 && id <= packetIDs {
			e.kind, e.id = accepted, uint16(id)
		} else if string(f.receipt) == requestReceipt {
			e.kind = confirmed
		}
	case "CONNECTED":
		if e.kind = confirmed; bytes.Contains(data[:size], []byte("\nserver:ActiveMQ/")) {
			s.names.anyLevels = ">"
		}
	case "ERROR":
		reason := strings.ReplaceAll(string(f.message), `\c`, ":")
		if detail, _, _ := strings.Cut(string(f.body), "\n"); !strings.Contains(reason, detail) {
			reason += ": " + detail
		}
		return 0, fmt.Errorf("%w: %.300q", errRefused, reason)
	}
	return size, nil
}

// scan returns the size of the first frame of data, or 0 if it is not complete. Unlike frame.Parser,
// it does not copy the head, which would be an allocation for each message.
func (f *scanned) scan(data []byte) (int, error) {
	var length []byte
	rest := data
	for {
		end := bytes.IndexByte(rest, '\n')
		if end < 0 {
			return 0, nil
		}
		line := rest[:end]
		if rest = rest[end+1:]; end > 0 && line[end-1] == '\r' {
			line = line[:end-1]
		}
		if len(line) == 0 {
			break
		}
		if f.command != nil {
			keepHeader(&length, line, "content-length:")
			keepHeader(&f.ack, line, "ack:")
			keepHeader(&f.receipt, line, "receipt-id:")
			keepHeader(&f.message, line, "message:")
			continue
		}
		switch f.command = line; string(line) {
		case "MESSAGE", "RECEIPT", "CONNECTED", "ERROR":
		default:
			return 0, errNotSTOMP
		}
	}
	end := number(length)
	if length == nil {
		end = bytes.IndexByte(rest, 0)
	} else if end < 0 || end < len(rest) && rest[end] != 0 {
		return 0, errNotSTOMP
	}
	if end < 0 || end >= len(rest) {
		return 0, nil
	}
	f.body = rest[:end]
	return len(data) - len(rest) + end + 1, nil
}

// keepHeader keeps the first value of a header, which is the one that counts.
func keepHeader(value *[]byte, line []byte, prefix string) {
	if *value == nil && len(line) >= len(prefix) && string(line[:len(prefix)]) == prefix {
		*value = line[len(prefix):]
	}
}

// number returns -1 for anything but up to nine digits.
func number(text []byte) (n int) {
	if len(text) == 0 || len(text) > 9 {
		return -1
	}
	for _, digit := range text {
		if digit < '0' || digit > '9' {
			return -1
		}
		n = n*10 + int(digit-'0')
	}
	return n
}
