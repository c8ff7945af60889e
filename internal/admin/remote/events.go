package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// maxEventBytes has room for a hundred fates with the longest names.
const maxEventBytes = 128 << 20

// Events is a stream of server-sent events, each of which is one line of JSON.
type Events struct {
	body  io.Closer
	lines *bufio.Scanner
}

// Follow returns once the stream has begun. It lasts until ctx ends, or the caller closes it.
func (c *Client) Follow(ctx context.Context, r Request) (*Events, error) {
	response, err := c.send(ctx, r) //nolint:bodyclose // Events.Close closes it.
	if err != nil {
		return nil, err
	}
	events := &Events{response.Body, bufio.NewScanner(response.Body)}
	if events.lines.Buffer(nil, maxEventBytes); !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		events.Close()
		return nil, c.foreign(response)
	}
	return events, nil
}

// Next waits for an event, which is valid until the next call.
func (e *Events) Next() (json.RawMessage, error) {
	for e.lines.Scan() {
		if event, isData := bytes.CutPrefix(e.lines.Bytes(), []byte("data: ")); isData && json.Valid(event) { // or it was cut short
			return event, nil
		}
	}
	return nil, fmt.Errorf("the gateway's reply broke off: %w", cmp.Or(e.lines.Err(), io.ErrUnexpectedEOF))
}

// Close ends the stream.
func (e *Events) Close() { _ = e.body.Close() } // nothing was written
