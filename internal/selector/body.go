package selector

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"pontoon/convert"
)

const bodyPrefix = "body."

// maxPathLevels bounds the work for one field, as each level may read the body once more.
const maxPathLevels = 32

// path names a JSON field: keys and array indexes, with dots between them.
type path string

// parsePath's errors read on from the quoted name.
func parsePath(text string) (path, error) {
	switch levels := strings.Split(text, "."); {
	case slices.Contains(levels, ""):
		return "", errors.New("lacks a name after a dot")
	case len(levels) > maxPathLevels:
		return "", fmt.Errorf("goes more than %d levels into the body", maxPathLevels)
	}
	return path(text), nil
}

// field returns a field of the body, with its JSON type.
func (s *Subject) field(p path) value {
	memo := s.remembered()
	v, known := memo.fields[p]
	if !known {
		v = fromJSON(s.find(p))
		if memo.fields == nil {
			memo.fields = map[path]value{}
		}
		memo.fields[p] = v
	}
	return v
}

// find walks the body level by level. It never hands gjson a path, whose wildcards, queries and
// modifiers must stay out of a client's reach.
func (s *Subject) find(p path) gjson.Result {
	memo := s.remembered()
	if !memo.checked {
		memo.checked = true
		body := s.Message.Body
		if propertiesOf(s.Message).Transformation != "" {
			body = convert.ToMQTT(s.Message).Body
		}
		// gjson's own check recurses without a bound. This one refuses more than 10,000 levels.
		if json.Valid(body) {
			memo.body = gjson.Parse(borrow(body))
		}
	}
	found := memo.body
	for level := range strings.SplitSeq(string(p), ".") {
		found = child(found, level)
	}
	return found
}

// child returns the first member of an object with a key, or the element of an array at an index.
func child(parent gjson.Result, level string) (found gjson.Result) {
	switch {
	case parent.IsObject():
		parent.ForEach(func(key, member gjson.Result) bool {
			if key.Str == level {
				found = member
			}
			return key.Str != level
		})
	case parent.IsArray() && isDigit(level[0]):
		before, err := strconv.Atoi(level)
		if err != nil {
			break
		}
		parent.ForEach(func(_, element gjson.Result) bool {
			if before == 0 {
				found = element
			}
			before--
			return before >= 0
		})
	}
	return found
}

func fromJSON(field gjson.Result) value {
	switch field.Type {
	case gjson.True, gjson.False:
		return truthOf(field.Type == gjson.True).value()
	case gjson.Number:
		return parseNumber(field.Raw)
	case gjson.String:
		return textual(field.Str)
	case gjson.JSON:
		return value{kind: kindComposite}
	}
	return value{}
}
