package selector

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"pontoon/internal/topic"
)

// maxPropertyBytes is the longest value of an MQTT 5 user property.
const maxPropertyBytes = 65535

// Source is where the attribute extract takes a property from: body.a.b or topic.2.
type Source struct {
	path  path
	level int // of the topic, from 1
}

// ParseSource is the only maker of a Source. Its error reads on from the quoted text.
func ParseSource(text string) (Source, error) {
	if rest, found := strings.CutPrefix(text, bodyPrefix); found {
		p, err := parsePath(rest)
		return Source{path: p}, err
	}
	rest, found := strings.CutPrefix(text, "topic.")
	if !found {
		return Source{}, errors.New("is not body.FIELD or topic.LEVEL")
	}
	level, err := strconv.ParseUint(rest, 10, 8)
	if err != nil || level < 1 || level > topic.MaxLevels {
		return Source{}, fmt.Errorf("is not topic.LEVEL with a level from 1 to %d", topic.MaxLevels)
	}
	return Source{level: int(level)}, nil
}

// Read returns the value as the text of a property, if the message has it.
func (s Source) Read(subject *Subject) (value string, found bool) {
	if s.path != "" {
		value, found = fieldText(subject.find(s.path))
	} else {
		value, found = topicLevel(strings.TrimPrefix(publishedTo(subject.Message), topic.QueuePrefix), s.level)
	}
	// MQTT 5 section 1.5.4 lets no other string into a packet.
	if !found || len(value) > maxPropertyBytes || !utf8.ValidString(value) || strings.Contains(value, "\x00") {
		return "", false
	}
	return strings.Clone(value), true
}

func fieldText(field gjson.Result) (text string, found bool) {
	switch field.Type {
	case gjson.Null:
		return "", false
	case gjson.String:
		return field.Str, true
	case gjson.JSON:
		var compact bytes.Buffer
		err := json.Compact(&compact, []byte(field.Raw))
		return compact.String(), err == nil
	}
	return field.Raw, true
}

func topicLevel(name string, wanted int) (text string, found bool) {
	for level := range strings.SplitSeq(name, "/") {
		if wanted--; wanted == 0 {
			return level, true
		}
	}
	return "", false
}
