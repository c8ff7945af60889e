package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rs/zerolog"

	"pontoon/internal/manage"
)

const maxBodyBytes = 1 << 20

// call is a request to the API that has been let in.
type call struct {
	ctx     context.Context
	request *http.Request
	query   url.Values
	body    []byte
	engine  manage.Engine
	log     *zerolog.Logger
}

// lonePlus finds a + that is a whole level of a filter or an id. A form encoder, which writes a space
// as +, escapes the separators too, so this one was typed and is a wildcard.
var lonePlus = regexp.MustCompile(`([=/,])\+([/,&]|$)`)

func (h *handler) newCall(w http.ResponseWriter, r *http.Request) (c *call, err error) {
	c = &call{ctx: r.Context(), request: r, log: &h.Log}
	query := r.URL.RawQuery
	for range 2 { // neighbours share a separator, so one pass finds only every other
		query = lonePlus.ReplaceAllString(query, "$1%2B$2")
	}
	if c.query, err = url.ParseQuery(query); err != nil {
		return nil, invalid("the query is not percent-encoded: %v", err)
	}
	c.body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, fail(http.StatusRequestEntityTooLarge, "the body is over %d bytes", maxBodyBytes)
	} else if err != nil {
		return nil, invalid("the body cannot be read: %v", err)
	}
	return c, nil
}

// newStreamCall is for a route whose reply has no end that HEAD could wait for.
func (h *handler) newStreamCall(w http.ResponseWriter, r *http.Request) (*call, error) {
	c, err := h.newCall(w, r)
	if err != nil {
		return nil, err
	} else if r.Method == http.MethodHead {
		return nil, fail(http.StatusMethodNotAllowed, "this route takes GET, not HEAD")
	}
	return c, h.findEngine(c)
}

func (h *handler) findEngine(c *call) error {
	if c.engine = h.Engine(); c.engine == nil {
		return fail(http.StatusServiceUnavailable, "the gateway is recovering its store; try again shortly")
	}
	return nil
}

func (c *call) allowOnly(parameters []string) error {
	for name, values := range c.query {
		if !slices.Contains(parameters, name) {
			return invalid("this route has no query parameter %.100q", name)
		} else if len(values) > 1 {
			return invalid("the query parameter %s is repeated", name)
		}
	}
	return nil
}

// bodiless refuses a body for a change that takes none, since its sender meant it to narrow the change.
func bodiless(answer func(*call) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		if len(bytes.TrimSpace(c.body)) > 0 && c.decode(&struct{}{}) != nil {
			return nil, invalid("this route takes no body")
		}
		return answer(c)
	}
}

// decode reads the body as JSON, whatever its Content-Type: that of curl -d is a form's.
func (c *call) decode(into any) error {
	if !utf8.Valid(c.body) {
		return invalid("the body is not UTF-8") // the decoder would mend it, and so change a name
	}
	decoder := json.NewDecoder(bytes.NewReader(c.body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, io.EOF), isMismatch && mismatch.Field == "":
		return invalid("the body must be a JSON object")
	case isMismatch:
		return invalid("the field %.100q has a JSON %.100s in place of %s", strings.TrimPrefix(mismatch.Field, "Publish."), mismatch.Value, jsonKinds[mismatch.Type.Kind()])
	case err != nil:
		return invalid("the body is not valid: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	case len(bytes.TrimSpace(c.body[decoder.InputOffset():])) > 0:
		return invalid("the body goes on after its JSON object")
	}
	return nil
}

var jsonKinds = map[reflect.Kind]string{
	reflect.Bool: "true or false", reflect.Int: "a whole number", reflect.String: "a string",
	reflect.Slice: "an array", reflect.Map: "an object",
}
