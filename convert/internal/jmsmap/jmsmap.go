// Package jmsmap converts between plain JSON and the forms in which ActiveMQ's STOMP clients write
// a JMS MapMessage or StreamMessage: XStream's XML, and Jettison's JSON rendering of that XML.
//
//	<map><entry><string>n</string><int>7</int></entry></map>
//	{"map":{"entry":[{"string":"n","int":7},{"string":["s","x"]}]}}
package jmsmap

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The values of the header transformation that mark a map or stream.
const (
	LabelJSON = "jms-map-json"
	LabelXML  = "jms-map-xml"
)

const (
	// maxDepth bounds the nesting of a body.
	maxDepth = 100
	// maxElements bounds its tree, which takes many times the memory of its text. An entry is three.
	maxElements = 300_000
)

var (
	errNoMap   = errors.New("it is not labelled as a map")
	errTooDeep = fmt.Errorf("it is nested more than %d deep", maxDepth)
	errTooMany = fmt.Errorf("it has more than %d elements", maxElements)
)

// element is a node of XStream's tree. Its name is a Java type.
type element struct {
	name     string
	text     []byte
	children []element
}

// IsLabel reports whether a transformation marks a map or stream.
func IsLabel(label string) bool { return label == LabelJSON || label == LabelXML }

// ToPlain returns a map as a JSON object, or a stream as an array, in the sender's order. JSON that
// is already plain is returned as it is.
func ToPlain(label string, body []byte) ([]byte, error) {
	var root element
	var err error
	switch {
	case !IsLabel(label):
		return nil, errNoMap
	case !utf8.Valid(body):
		return nil, errors.New("it is not UTF-8")
	case label == LabelXML:
		root, err = parseXML(body)
	default:
		var plain bool
		if root, plain, err = parseJSON(body); plain {
			return body, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if !isMap(root.name) && !isList(root.name) {
		return nil, fmt.Errorf("its root is %.40q, not map or list", root.name)
	}
	return appendPlain(nil, root)
}

func isMap(name string) bool {
	return name == "map" || name == "linked-hash-map" || name == "hashtable" || name == "tree-map"
}

func isList(name string) bool {
	return name == "list" || name == "linked-list" || name == "object-array"
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$`)

func appendPlain(dst []byte, e element) ([]byte, error) {
	switch {
	case isMap(e.name):
		return appendAll(dst, '{', '}', e, appendEntry)
	case isList(e.name):
		return appendAll(dst, '[', ']', e, appendPlain)
	case len(e.children) > 0:
		return nil, fmt.Errorf("%.40q is not a type that a JMS map can hold", e.name)
	}
	text := string(bytes.TrimSpace(e.text))
	switch e.name {
	case "string", "char":
		return appendString(dst, string(e.text)), nil
	case "byte-array": // base64, which XStream breaks into lines
		return appendString(dst, strings.Join(strings.Fields(text), "")), nil
	case "null":
		return append(dst, "null"...), nil
	case "boolean":
		if text == "true" || text == "false" {
			return append(dst, text...), nil
		}
	case "byte", "short", "int", "long":
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return strconv.AppendInt(dst, n, 10), nil
		}
	case "float", "double", "big-decimal", "big-int":
		if jsonNumber.MatchString(text) {
			return append(dst, text...), nil
		} else if text == "NaN" || text == "Infinity" || text == "-Infinity" {
			return appendString(dst, text), nil // JSON has no such numbers
		}
	default:
		return nil, fmt.Errorf("%.40q is not a type that a JMS map can hold", e.name)
	}
	return nil, fmt.Errorf("%.40q is not a valid %s", e.text, e.name)
}

func appendAll(dst []byte, open, end byte, e element, appendOne func([]byte, element) ([]byte, error)) ([]byte, error) {
	if len(bytes.TrimSpace(e.text)) > 0 {
		return nil, fmt.Errorf("a %s holds the bare value %.40q", e.name, e.text)
	}
	dst = append(dst, open)
	for i, child := range e.children {
		if i > 0 {
			dst = append(dst, ',')
		}
		var err error
		if dst, err = appendOne(dst, child); err != nil {
			return nil, err
		}
	}
	return append(dst, end), nil
}

func appendEntry(dst []byte, e element) ([]byte, error) {
	if e.name != "entry" || len(e.children) != 2 {
		return nil, errors.New("a map holds only entries, each with a name and a value")
	}
	name, value := e.children[0], e.children[1]
	if name.name != "string" {
		name, value = value, name // a JSON library may have put the members in another order
	}
	if name.name != "string" || len(name.children) > 0 {
		return nil, errors.New("an entry has no name")
	}
	return appendPlain(append(appendString(dst, string(name.text)), ':'), value)
}

func appendString(dst []byte, s string) []byte {
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes, and a buffer always takes it
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
