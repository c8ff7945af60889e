package transport

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"

	"github.com/pires/go-proxyproto"
)

// maxProxyLineBytes is the longest header of version 1. The library limits version 2 to 4 KiB.
const maxProxyLineBytes = 107

var errNoProxyHeader = errors.New("the listener has proxy_protocol: true, and the connection did not start with a PROXY header")

func (s *Stream) readProxyHeader() error {
	reader := bufio.NewReaderSize(&s.wire, 256)
	start, err := reader.Peek(1)
	// The library refuses a line that has come in pieces.
	for err == nil && start[0] == 'P' && start[len(start)-1] != '\n' && len(start) < maxProxyLineBytes {
		start, err = reader.Peek(len(start) + 1)
	}
	if err != nil {
		return err
	}
	header, err := proxyproto.Read(reader)
	if errors.Is(err, proxyproto.ErrNoProxyProtocol) {
		return errNoProxyHeader
	} else if err != nil {
		return fmt.Errorf("cannot read the PROXY header: %w", err)
	}
	// LOCAL is the balancer's own connection.
	if !header.Command.IsLocal() {
		source, _, isTCP := header.TCPAddrs()
		if !isTCP {
			return errors.New("the PROXY header names a client that is not on TCP")
		}
		s.Remote = source
	}
	s.wire.unread = buffered(reader)
	return nil
}

// buffered returns a copy of what a reader has read ahead.
func buffered(reader *bufio.Reader) []byte {
	if reader.Buffered() == 0 {
		return nil
	}
	ahead, _ := reader.Peek(reader.Buffered()) // it is there
	return bytes.Clone(ahead)
}
