package jmsmap

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// FromAny returns a body in the form of jms-map-json, if it is a map or a JSON object.
func FromAny(label string, body []byte) ([]byte, bool) {
	if label == "" {
		return fromObject(body)
	}
	plain, err := ToPlain(label, body)
	if err != nil {
		return nil, false
	}
	if label == LabelJSON && !bytes.Equal(plain, body) {
		return body, true // it has that form already, with its sender's own types
	}
	return fromObject(plain)
}

func fromObject(body []byte) ([]byte, bool) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') || !json.Valid(body) {
		return nil, false
	}
	dst := []byte(`{"map":{"entry":[`)
	for first := true; decoder.More(); first = false {
		token, err := decoder.Token()
		name, isName := token.(string)
		var value json.RawMessage
		if err != nil || !isName || decoder.Decode(&value) != nil {
			return nil, false
		}
		if !first {
			dst = append(dst, ',')
		}
		dst = appendTyped(append(dst, `{"string":`...), name, value)
	}
	return append(dst, "]}}"...), true
}

// appendTyped finishes an entry. A JMS map is flat, so an object or array goes in as its JSON text.
func appendTyped(dst []byte, name string, value json.RawMessage) []byte {
	var javaType string
	switch value[0] {
	case '{', '[':
		value = appendString(nil, string(value))
		fallthrough
	case '"':
		dst = append(appendString(append(dst, '['), name), ',')
		return append(append(dst, value...), "]}"...)
	case 't', 'f':
		javaType = "boolean"
	case 'n':
		javaType, value = "null", json.RawMessage(`""`)
	default:
		javaType = numberType(string(value))
	}
	dst = append(appendString(append(appendString(dst, name), ','), javaType), ':')
	return append(append(dst, value...), '}')
}

func numberType(number string) string {
	if _, err := strconv.ParseInt(number, 10, 32); err == nil {
		return "int"
	}
	if _, err := strconv.ParseInt(number, 10, 64); err == nil {
		return "long"
	}
	return "double"
}
