package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Notes are what a JSON Schema says beyond the tags. A key goes by its struct and its own name, as in "Store.dir".
type Notes struct {
	Title string
	// Descriptions has one for every key, and no others.
	Descriptions map[string]string
	// Choices are the values of the keys whose form is OneOf.
	Choices map[string][]string
}

type object = map[string]any

// JSONSchema describes a root section in draft 7, which editors know best. It admits all that a Loader
// does, and leaves checks, forms and the ranges of what is written as text to the Loader.
func JSONSchema(root *Field, notes Notes) ([]byte, error) {
	w := schemaWriter{Notes: notes, definitions: object{}, described: map[string]bool{}}
	document := w.value(root)
	document["$schema"], document["title"], document["definitions"] = "http://json-schema.org/draft-07/schema#", notes.Title, w.definitions
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(w.described)) {
		if notes.Descriptions[name] == "" {
			problems = append(problems, fmt.Errorf("the key %s has no description", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(notes.Descriptions)) {
		if !w.described[name] {
			problems = append(problems, fmt.Errorf("%s is described, and is no key", name))
		}
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := errors.Join(append(problems, encoder.Encode(document))...)
	return text.Bytes(), err
}

type schemaWriter struct {
	Notes
	// definitions has the inherited keys, which many sections share.
	definitions object
	described   map[string]bool
}

func (w *schemaWriter) key(f *Field) object {
	s := w.value(f)
	w.described[f.name] = true
	if f.inherited && (f.kind == kindSection || f.kind == kindList || f.kind == kindTable) {
		s = object{"anyOf": []object{s, choice([]string{AsParent}, nil)}}
	}
	if s["description"] = w.Descriptions[f.name]; f.Default != "" {
		s["default"] = literal(f.Default)
	}
	if f.inherited {
		w.definitions[f.Key] = s
		return object{"$ref": "#/definitions/" + f.Key}
	}
	return s
}

func (w *schemaWriter) value(f *Field) (s object) {
	switch f.kind {
	case kindTable:
		return object{"type": "object", "maxProperties": f.table.MaxRows, "additionalProperties": object{"type": scalarTypes}}
	case kindStrings:
		return stringsSchema(f)
	case kindSection:
		s = w.section(f)
	case kindList:
		s = object{"type": "array", "items": w.section(f)}
	default:
		if choices := w.Choices[f.name]; choices != nil {
			return choice(choices, nil)
		}
		return scalarSchema(f)
	}
	if f.ifEmpty == "" { // all of it may be commented out
		s["type"] = []any{s["type"], "null"}
	}
	return s
}

func (w *schemaWriter) section(f *Field) object {
	properties := object{}
	s := object{"type": "object", "properties": properties, "additionalProperties": false}
	var required []string
	for _, child := range f.Fields {
		if properties[child.Key] = w.key(child); child.required {
			required = append(required, child.Key)
		}
	}
	if required != nil {
		s["required"] = required
	}
	if rules := protocolRules(f); rules != nil {
		s["allOf"] = rules
	}
	return s
}

// protocolRules forbid, under each protocol, the keys of the others.
func protocolRules(f *Field) (rules []object) {
	protocol := f.Child("protocol")
	if protocol == nil {
		return nil
	}
	for _, name := range protocol.enum {
		foreign := object{}
		for _, child := range f.Fields {
			if child.protocol != "" && child.protocol != name {
				foreign[child.Key] = false
			}
		}
		if len(foreign) > 0 {
			is := object{"type": "string", "pattern": whole(anyCase(name))}
			rules = append(rules, object{
				"if":   object{"required": []string{protocol.Key}, "properties": object{protocol.Key: is}},
				"then": object{"properties": foreign},
			})
		}
	}
	return rules
}

func stringsSchema(f *Field) object {
	item := scalarSchema(f.item())
	list := object{"type": "array", "items": item}
	if f.ifEmpty != "" {
		list["minItems"] = 1
	}
	forms := []object{list, item}
	if f.inherited {
		forms = append(forms, choice([]string{AsParent}, nil))
	}
	return object{"anyOf": forms}
}
