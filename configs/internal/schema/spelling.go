package schema

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// These say again what units.go parses, in the syntax that Go's and JavaScript's regular expressions share.
const (
	gapSpelling       = "[ \u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*"
	intSpelling       = `\+?\d+(_\d+)*`
	sizeSpelling      = intSpelling + `(` + gapSpelling + `[bB]|(\.\d+)?` + gapSpelling + `[kmgtpeKMGTPE][iI]?[bB]?)?`
	durationSpelling  = `\+?(\d+(\.\d+)?` + gapSpelling + `(ns|us|µs|ms|s|m|h|d)` + gapSpelling + `)+`
	referenceSpelling = `\$\{(env|file):[^}]+\}`
)

// scalarTypes are those that a text may seem to have, as the name 1.10 does.
var scalarTypes = []string{"string", "number", "boolean"}

// scalarSchema describes a single value.
func scalarSchema(f *Field) object {
	var words []string
	if f.word != "" {
		words = append(words, f.word)
	}
	if f.inherited {
		words = append(words, AsParent)
	}
	switch {
	case f.enum != nil:
		return choice(slices.Concat(f.enum, words), slices.Sorted(maps.Keys(f.aliases)))
	case f.kind == kindBool:
		return choice(append([]string{"true", "false"}, words...), nil)
	case f.kind == kindInt:
		return quantitySchema(f, intSpelling, "a whole number", words)
	case f.kind == kindSize:
		return quantitySchema(f, sizeSpelling, "a size such as 4096, 64KiB or 1.5 GB", words)
	case f.kind == kindDuration:
		return quantitySchema(f, durationSpelling, "a duration such as 500ms, 30s or 7d", words)
	case f.required || f.Default != "":
		return object{"type": scalarTypes, "minLength": 1}
	}
	return object{"type": scalarTypes}
}

// choice has an editor offer the values, and accept them and the aliases in any letter case.
func choice(values, aliases []string) object {
	var offered []any
	for _, value := range values {
		offered = append(offered, literal(value))
	}
	if slices.Contains(values, "true") {
		values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "true" || value == "false" })
		aliases = slices.Concat(aliases, slices.Sorted(maps.Keys(booleans)))
	}
	return object{"anyOf": []object{{"enum": offered}, {"type": "string", "pattern": spelt(nil, slices.Concat(values, aliases))}}}
}

func quantitySchema(f *Field, spelling, what string, words []string) object {
	s := object{"type": "string", "pattern": spelt([]string{spelling}, words)}
	s["patternErrorMessage"] = "Write " + strings.Join(append([]string{what}, words...), ", or ") + "." // which editors show in place of the pattern
	if f.kind != kindDuration {
		s["type"], s["minimum"], s["maximum"] = []string{"integer", "string"}, f.min, f.max
	}
	if words != nil {
		s["examples"] = words
	}
	return s
}

// spelt returns a pattern for a text that has one of the patterns, is one of the words, or holds a reference.
func spelt(patterns, words []string) string {
	for _, word := range words {
		patterns = append(patterns, anyCase(word))
	}
	return whole(strings.Join(patterns, "|")) + "|" + referenceSpelling
}

func whole(pattern string) string { return `^\s*(` + pattern + `)\s*$` }

// anyCase does the work of (?i), which JavaScript lacks.
func anyCase(word string) string {
	var pattern strings.Builder
	for _, r := range word {
		if upper := unicode.ToUpper(r); upper != r {
			pattern.WriteString("[" + string(r) + string(upper) + "]")
		} else {
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	return pattern.String()
}

// literal returns what YAML makes of a text with no quotes.
func literal(text string) any {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	} else if text == "true" || text == "false" {
		return text == "true"
	}
	return text
}
