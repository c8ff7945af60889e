package jmsmap

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
)

func parseXML(body []byte) (element, error) {
	decoder := xml.NewDecoder(bytes.NewReader(body))
	open := []element{{}}
	for elements := 0; ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return element{}, err
		}
		top := len(open) - 1
		switch token := token.(type) {
		case xml.StartElement:
			if top == maxDepth {
				return element{}, errTooDeep
			}
			if elements++; elements > maxElements {
				return element{}, errTooMany
			}
			open = append(open, element{name: token.Name.Local})
		case xml.EndElement:
			open[top-1].children = append(open[top-1].children, open[top])
			open = open[:top]
		case xml.CharData:
			if len(open[top].children) == 0 || len(bytes.TrimSpace(token)) > 0 {
				open[top].text = append(open[top].text, token...)
			}
		}
	}
	if len(open[0].children) != 1 || len(bytes.Trim(open[0].text, " \t\r\n\uFEFF")) > 0 {
		return element{}, errors.New("it is not one XML element")
	}
	return open[0].children[0], nil
}

// parseJSON reads Jettison's rendering, or reports that the body is plain JSON.
func parseJSON(body []byte) (root element, plain bool, err error) {
	if err := json.Unmarshal(body, new(json.RawMessage)); err != nil {
		return element{}, false, err
	}
	decoder := &jsonDecoder{Decoder: json.NewDecoder(bytes.NewReader(body))}
	decoder.UseNumber()
	// The body is valid, so neither token can fail.
	first, _ := decoder.Token()
	if first == json.Delim('[') {
		return element{}, true, nil
	} else if first != json.Delim('{') {
		return element{}, false, errors.New("it is neither an object nor an array")
	}
	member, _ := decoder.Token()
	name, _ := member.(string)
	if !isMap(name) && !isList(name) {
		return element{}, true, nil
	}
	elements, err := parseValue(decoder, name, 1)
	if err != nil {
		return element{}, false, err
	}
	return elements[0], decoder.More(), nil
}

// jsonDecoder counts the elements that it has read.
type jsonDecoder struct {
	*json.Decoder
	elements int
}

// parseValue returns the elements that a member stands for. An array repeats the member, except
// that one around the content of a map or list only wraps it.
func parseValue(decoder *jsonDecoder, name string, depth int) ([]element, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	delimiter, nested := token.(json.Delim)
	if delimiter != '[' || isMap(name) || isList(name) { // any other array makes no element
		if decoder.elements++; decoder.elements > maxElements {
			return nil, errTooMany
		}
	}
	if !nested {
		if token == nil {
			token = ""
		}
		return []element{{name: name, text: fmt.Append(nil, token)}}, nil
	}
	if depth == maxDepth {
		return nil, errTooDeep
	}
	var inner []element
	for decoder.More() {
		member := name
		if delimiter == '{' {
			if token, err = decoder.Token(); err != nil {
				return nil, err
			}
			member = fmt.Sprint(token)
		}
		elements, err := parseValue(decoder, member, depth+1)
		if err != nil {
			return nil, err
		}
		inner = append(inner, elements...)
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	switch {
	case delimiter == '{':
		return []element{{name: name, children: inner}}, nil
	case isMap(name) || isList(name):
		return []element{unwrap(name, inner)}, nil
	}
	return inner, nil
}

func unwrap(name string, parts []element) element {
	whole := element{name: name}
	for _, part := range parts {
		whole.text = append(whole.text, part.text...)
		whole.children = append(whole.children, part.children...)
	}
	return whole
}
