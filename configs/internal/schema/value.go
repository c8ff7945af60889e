package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// parse returns text as a value of the field's type. Its errors do not repeat the text, which may
// be a secret; they read on from it, as in `"x" is not a size`.
func (f *Field) parse(text string) (any, error) {
	word := strings.TrimSpace(text)
	if f.inherited && strings.EqualFold(word, AsParent) {
		return AsParent, nil
	}
	var value any
	var err error
	switch {
	case f.kind == kindStrings:
		value, err = f.parseStrings(text)
	case f.enum != nil:
		value, err = f.parseEnum(strings.ToLower(word))
	case f.kind == kindTable:
		err = f.table.errNotTable()
	case f.form != nil:
		value, err = f.form(text)
	case f.kind == kindString:
		value, err = text, f.checkString(text)
	case f.kind == kindBool:
		value, err = f.parseBool(strings.ToLower(word))
	case f.word != "" && strings.EqualFold(word, f.word):
		value = f.wordValue
	default:
		value, err = f.parseQuantity(word)
	}
	if err != nil {
		return nil, err
	}
	return reflect.ValueOf(value).Convert(f.typ).Interface(), nil
}

func (f *Field) parseEnum(word string) (string, error) {
	if value, ok := f.aliases[word]; ok {
		word = value
	}
	if value, ok := booleans[word]; ok && slices.Contains(f.enum, "true") {
		word = strconv.FormatBool(value)
	}
	if !slices.Contains(f.enum, word) {
		return "", f.notOneOf(word, f.enum)
	}
	return word, nil
}

func (f *Field) parseBool(word string) (bool, error) {
	value, ok := booleans[word]
	if !ok {
		return false, f.notOneOf(word, []string{"true", "false"})
	}
	return value, nil
}

// OneOf returns a form for an enum whose values are not known where its tag is written.
func OneOf(values []string) func(string) (string, error) {
	field := &Field{enum: values}
	return func(text string) (string, error) { return field.parseEnum(strings.ToLower(strings.TrimSpace(text))) }
}

func (f *Field) notOneOf(word string, values []string) error {
	if f.inherited {
		values = append(slices.Clone(values), AsParent)
	}
	hint := DidYouMean(word, values)
	// Such a word can look exactly like the right one.
	if strings.ContainsFunc(word, func(r rune) bool { return r > unicode.MaxASCII }) {
		hint = "; it holds characters that are not ASCII" + hint
	}
	return fmt.Errorf("is not %s%s", list(values, "or"), hint)
}

func (f *Field) checkString(text string) error {
	if strings.TrimSpace(text) == "" && (f.required || f.Default != "") {
		return errors.New("is empty")
	}
	if f.check == nil {
		return nil
	}
	return f.check(text)
}

func (f *Field) parseQuantity(word string) (int64, error) {
	magnitude, negative := strings.CutPrefix(word, "-")
	n, err := f.quantity(strings.TrimPrefix(magnitude, "+"))
	switch {
	case err != nil && !negative:
	case negative:
		err = fmt.Errorf("is negative; the least is %s", f.format(f.min))
	case n < f.min:
		err = fmt.Errorf("is too small; the least is %s", f.format(f.min))
	case n > f.max:
		return 0, fmt.Errorf("is too large; the most is %s", f.format(f.max))
	case f.step != 0 && n%f.step != 0:
		err = fmt.Errorf("is not a multiple of %s", f.format(f.step))
	}
	if err != nil && f.word != "" {
		err = fmt.Errorf("%w, or %s", err, f.word)
	}
	return n, err
}

func (f *Field) quantity(word string) (int64, error) {
	switch f.kind {
	case kindSize:
		return parseSize(word)
	case kindDuration:
		return parseDuration(word)
	default:
		return parseInt(word)
	}
}

// Written returns a value of the field's type as a file would give it: a bool, an int or a string.
// Any other value, and a string that has a form, is left as it is held.
func (f *Field) Written(value any) any {
	if f.kind != kindInt && f.kind != kindSize && f.kind != kindDuration {
		return value
	}
	switch n := reflect.ValueOf(value).Int(); {
	case f.word != "" && n == f.wordValue:
		return f.word
	case f.kind == kindInt:
		return value
	default:
		return f.format(n)
	}
}

func (f *Field) format(n int64) string {
	switch f.kind {
	case kindSize:
		return formatSize(n)
	case kindDuration:
		return formatDuration(n)
	default:
		return strconv.FormatInt(n, 10)
	}
}
