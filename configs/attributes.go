package configs

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"pontoon/configs/internal/schema"
)

var (
	attributeSchema   = schema.Describe(reflect.TypeFor[Attributes](), schema.Options{Checks: checks})
	defaultAttributes = defaultsOf[Attributes](attributeSchema)
)

// defaultsOf returns the struct that section describes, with its defaults.
func defaultsOf[T any](section *schema.Field) T {
	var result T
	for key, value := range section.Defaults() {
		if _, isSection := value.(map[string]any); !isSection {
			reflect.ValueOf(&result).Elem().Field(section.Child(key).Index).Set(reflect.ValueOf(value))
		}
	}
	return result
}

// rule is a topic entry with its template applied.
type rule struct {
	levels   []string
	prefix   string // the text before the first +, which rules out most names at once
	settings []setting
}

// setting is the value of one field of Attributes.
type setting struct {
	field int
	value any
}

// AttributesFor returns the attributes of a topic name, or those that hold for the whole of a
// filter. It allocates nothing and is safe for concurrent use. It goes by the entries that Load
// read, not by later changes to Topics or Templates.
func (c *Config) AttributesFor(nameOrFilter string) Attributes {
	attributes := defaultAttributes
	fields := reflect.ValueOf(&attributes).Elem()
	for i := range c.rules {
		if r := &c.rules[i]; strings.HasPrefix(nameOrFilter, r.prefix) && r.covers(nameOrFilter) {
			for _, s := range r.settings {
				s.apply(fields)
			}
		}
	}
	return attributes
}

// apply avoids reflect.Value.Set, which would move the attributes to the heap.
func (s setting) apply(attributes reflect.Value) {
	switch field, value := attributes.Field(s.field), reflect.ValueOf(s.value); field.Kind() {
	case reflect.String:
		field.SetString(value.String())
	case reflect.Bool:
		field.SetBool(value.Bool())
	default:
		field.SetInt(value.Int())
	}
}

// covers reports whether every topic that filter matches is at or below the rule's node.
func (r *rule) covers(filter string) bool {
	rest, more := filter, true
	for i, want := range r.levels {
		if !more {
			return false
		}
		var level string
		level, rest, more = strings.Cut(rest, "/")
		switch {
		case want != "+":
			if level != want {
				return false
			}
		case i == 0 && strings.HasPrefix(level, "$"): // MQTT-4.7.2-1
			return false
		case i > 0 && level == "#": // a/# also matches a, which is above a/+
			return false
		}
	}
	return true
}

// compileRules returns the rules weakest first, so that applying them in order leaves the winners.
func (c *Config) compileRules() []rule {
	templates := map[string]map[string]any{}
	for _, template := range c.Templates {
		templates[template.Name] = template.Settings
	}
	var rules []rule
	for _, entry := range c.Topics {
		r := rule{levels: nodeOf(entry.Topic)}
		r.prefix, _, _ = strings.Cut(strings.Join(r.levels, "/"), "+")
		for _, field := range attributeSchema.Fields {
			value, written := entry.Settings[field.Key]
			if !written {
				value, written = templates[entry.Template][field.Key]
			}
			if written && value != schema.AsParent {
				r.settings = append(r.settings, setting{field.Index, value})
			}
		}
		if len(r.settings) > 0 {
			rules = append(rules, r)
		}
	}
	slices.SortStableFunc(rules, func(a, b rule) int {
		return cmp.Or(cmp.Compare(len(a.levels), len(b.levels)), slices.CompareFunc(a.levels, b.levels, compareLevels))
	})
	return rules
}

// compareLevels puts + before a literal. Two literals tie, since no topic is under both.
func compareLevels(a, b string) int {
	switch {
	case (a == "+") == (b == "+"):
		return 0
	case a == "+":
		return -1
	default:
		return 1
	}
}
