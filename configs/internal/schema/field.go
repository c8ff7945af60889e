// Package schema reads YAML and environment variables into a struct whose tags describe its keys,
// and reports every problem with the place where it was written.
//
// A key is one struct field. Its type picks the syntax: string, bool, int, time.Duration, any other
// int64 (a size), a struct or a pointer to one (a section), a slice of structs (a list), a slice of strings, or one of
// Options.Tables. Its tags say the rest:
//
//	koanf:"name"        the key; ",remain" on a map takes the keys of Options.Inherited
//	default:"10s"       the value when the key is absent, written as in a file
//	required:"true"     the key must be present
//	enum:"a,b"          the values that a string may have, in any letter case
//	alias:"c=a"         other spellings of those values
//	min:"1" max:"9"     the range of a number, size or duration; the least is 0 unless given
//	step:"1s"           what a value must be a multiple of
//	word:"auto=0"       a word that stands for a number, whatever the range
//	check:"name"        one of Options.Checks, for a string or each of a slice of them
//	form:"name"         one of Options.Forms, for a string that is not held as it is written
//	secret:"true"       no message may repeat the value
//	protocol:"mqtt"     the key is only for entries whose protocol key has this value
//	variables:"true"    the value may hold Options.Variables, which are kept as they are
//	empty:"advice"      a section or list with nothing under it, or strings written as [], is an error
//	only:"a,b"          the keys that a ",remain" map takes, if not all
package schema

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// AsParent is the value of an inherited key that defers to the parent.
const AsParent = "asparent"

// The ceilings of keys with no max tag leave room for arithmetic without overflow.
const (
	maxInt      = math.MaxInt32
	maxSize     = 1 << 60
	maxDuration = 100 * 365 * day
)

type kind int

const (
	kindString kind = iota
	kindBool
	kindInt
	kindSize
	kindDuration
	kindSection
	kindList
	kindStrings
	kindTable
)

// Options holds what tags cannot.
type Options struct {
	// Inherited is the struct whose keys a ",remain" map takes. There they have no default, and
	// may be AsParent.
	Inherited reflect.Type
	// Checks are the functions that check tags name.
	Checks map[string]func(string) error
	// Forms are the functions that form tags name. Each checks a text and returns what to hold.
	Forms map[string]func(string) (string, error)
	// Tables describes the types that are written as a mapping with keys of the author's choice.
	Tables map[reflect.Type]*Table
	// WrittenAs gives, for a type of Inherited that has no syntax, the type in whose syntax it is written.
	// The ",remain" map then holds what was written, as it does for a section: maps, slices and values.
	WrittenAs map[reflect.Type]reflect.Type
	// Variables are the names in ${...} that are filled in when a value is used, not when it is read.
	Variables []string
}

// Field describes one key.
type Field struct {
	Key     string   // "dir"
	Path    string   // "store.dir" or "listeners.name"; empty for the root
	Index   int      // in its struct
	Default string   // as in the tag
	Fields  []*Field // of a section, or of a list's entries

	name      string // with its struct's: "Store.dir"
	kind      kind
	typ       reflect.Type
	required  bool
	inherited bool
	enum      []string
	aliases   map[string]string
	min, max  int64
	step      int64
	word      string
	wordValue int64
	check     func(string) error
	form      func(string) (string, error)
	table     *Table
	secret    bool
	protocol  string
	variables []string
	ifEmpty   string
	preset    any // Default, parsed
}

// Describe returns the root section for a struct type. It panics on a bad tag, which is the
// programmer's mistake and which any test shows.
func Describe(t reflect.Type, options Options) *Field {
	root := &Field{kind: kindSection}
	root.describeKeys(t, options)
	return root
}

func (f *Field) describeKeys(t reflect.Type, options Options) {
	for i := range t.NumField() {
		switch key := t.Field(i).Tag.Get("koanf"); key {
		case "":
		case ",remain":
			first := len(f.Fields)
			f.describeKeys(options.Inherited, options)
			if only := t.Field(i).Tag.Get("only"); only != "" {
				taken := strings.Split(only, ",")
				f.Fields = append(f.Fields[:first], slices.DeleteFunc(f.Fields[first:], func(child *Field) bool { return !slices.Contains(taken, child.Key) })...)
			}
			for _, child := range f.Fields[first:] {
				child.inherited, child.preset = true, nil
			}
		default:
			child := &Field{Key: key, Path: join(f.Path, key), Index: i, name: t.Name() + "." + key, typ: t.Field(i).Type}
			if written := options.WrittenAs[child.typ]; written != nil {
				child.typ = written
			} else if child.typ.Kind() == reflect.Pointer && child.typ.Elem().Kind() == reflect.Slice {
				child.typ = reflect.SliceOf(child.typ.Elem().Elem())
			}
			child.describeType(options)
			if err := child.readTags(t.Field(i).Tag, options); err != nil {
				panic(fmt.Sprintf("schema: the tags of %s: %v", child.Path, err))
			}
			f.Fields = append(f.Fields, child)
		}
	}
}

func (f *Field) describeType(options Options) {
	switch k := f.typ.Kind(); {
	case options.Tables[f.typ] != nil:
		f.kind, f.table = kindTable, options.Tables[f.typ]
	case f.typ == reflect.TypeFor[[]string]():
		f.kind = kindStrings
	case k == reflect.String:
		f.kind = kindString
	case k == reflect.Bool:
		f.kind = kindBool
	case k == reflect.Int:
		f.kind, f.max = kindInt, maxInt
	case f.typ == reflect.TypeFor[time.Duration]():
		f.kind, f.max = kindDuration, int64(maxDuration)
	case k == reflect.Int64:
		f.kind, f.max = kindSize, maxSize
	case k == reflect.Struct:
		f.kind = kindSection
		f.describeKeys(f.typ, options)
	case k == reflect.Pointer && f.typ.Elem().Kind() == reflect.Struct:
		f.kind = kindSection
		f.describeKeys(f.typ.Elem(), options)
	case k == reflect.Slice && f.typ.Elem().Kind() == reflect.Struct:
		f.kind = kindList
		f.describeKeys(f.typ.Elem(), options)
	default:
		panic(fmt.Sprintf("schema: %s: no syntax for the type %s", f.Path, f.typ))
	}
}

func (f *Field) readTags(tag reflect.StructTag, options Options) (err error) {
	f.Default, f.protocol, f.ifEmpty = tag.Get("default"), tag.Get("protocol"), tag.Get("empty")
	if tag.Get("variables") == "true" {
		f.variables = options.Variables
	}
	f.required, f.secret = tag.Get("required") == "true", tag.Get("secret") == "true"
	if word, number, ok := strings.Cut(tag.Get("word"), "="); ok {
		f.word = word
		if f.wordValue, err = strconv.ParseInt(number, 10, 64); err != nil {
			return err
		}
	}
	if enum := tag.Get("enum"); enum != "" {
		f.enum = strings.Split(enum, ",")
	}
	f.aliases = map[string]string{}
	for pair := range strings.SplitSeq(tag.Get("alias"), ",") {
		if spelling, value, ok := strings.Cut(pair, "="); ok {
			f.aliases[spelling] = value
		}
	}
	for name, bound := range map[string]*int64{"min": &f.min, "max": &f.max, "step": &f.step} {
		if text := tag.Get(name); text != "" {
			if *bound, err = f.quantity(text); err != nil {
				return err
			}
		}
	}
	if name := tag.Get("check"); name != "" {
		if f.check = options.Checks[name]; f.check == nil {
			return fmt.Errorf("no check is named %s", name)
		}
	}
	if name := tag.Get("form"); name != "" {
		if f.form = options.Forms[name]; f.form == nil {
			return fmt.Errorf("no form is named %s", name)
		}
	}
	if f.Default != "" {
		f.preset, err = f.parse(f.Default)
	}
	return err
}

// Child returns the description of a key in a section or list, or nil.
func (f *Field) Child(key string) *Field {
	for _, child := range f.Fields {
		if child.Key == key {
			return child
		}
	}
	return nil
}

// Defaults returns the values of a section, or of a list's entry, in which nothing is written.
func (f *Field) Defaults() map[string]any {
	values := map[string]any{}
	for _, child := range f.Fields {
		switch {
		case child.inherited:
		case child.kind == kindSection:
			values[child.Key] = child.Defaults()
		case child.preset != nil:
			values[child.Key] = child.preset
		}
	}
	return values
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
