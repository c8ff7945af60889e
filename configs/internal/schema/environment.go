package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/knadh/koanf/providers/env/v2"
)

// levelSeparator also marks a variable as ours: Kubernetes injects others, such as PONTOON_PORT.
const levelSeparator = "__"

// LoadEnvironment lays the variables named PREFIX_SECTION__KEY over what is loaded.
func (l *Loader) LoadEnvironment(prefix string) error {
	return l.values.Load(env.Provider(".", env.Opt{
		Prefix: prefix,
		EnvironFunc: func() []string {
			variables := make([]string, 0, len(l.environ))
			for name, value := range l.environ {
				variables = append(variables, name+"="+value)
			}
			slices.Sort(variables)
			return variables
		},
		TransformFunc: func(name, text string) (string, any) { return l.variable(prefix, name, text) },
	}), nil)
}

// variable returns the key that a variable sets and its value, or no key.
func (l *Loader) variable(prefix, name, text string) (string, any) {
	levels := strings.Split(strings.ToLower(strings.TrimPrefix(name, prefix)), levelSeparator)
	if len(levels) == 1 {
		return "", nil
	}
	origin, key := Origin{Name: name}, strings.Join(levels, ".")
	field, err := l.root.variableField(prefix, levels)
	if err != nil {
		l.report.Add(origin, printable(key), err)
		return "", nil
	}
	// Compose files and charts pass an empty variable for one that was not given.
	if text == "" {
		return "", nil
	}
	l.report.origins[key] = origin
	value, ok := l.parse(field, origin, key, text)
	if !ok {
		return "", nil
	}
	return key, value
}

func (f *Field) variableField(prefix string, levels []string) (*Field, error) {
	field := f
	for _, level := range levels {
		child := field.Child(level)
		switch {
		case child == nil:
			return nil, field.unknownVariable(prefix, level, levels[len(levels)-1])
		case child.kind == kindList:
			return nil, fmt.Errorf(`%s is a list, which only the file can set; a value there may be "${env:NAME}"`, child.Path)
		}
		field = child
	}
	if field.kind == kindSection {
		return nil, errors.New("is a section; name one of its keys: " + list(field.keys(), "or"))
	}
	return field, nil
}

func (f *Field) unknownVariable(prefix, level, last string) error {
	if f.kind != kindSection {
		return fmt.Errorf("unknown key; %s has no keys below it", f.Path)
	}
	meant := f.Child(nearest(level, f.keys()))
	if meant != nil && meant.kind == kindSection {
		meant = meant.Child(nearest(last, meant.keys()))
	}
	if meant == nil || meant.Fields != nil {
		return errors.New("unknown key; the keys here are " + list(f.keys(), "and"))
	}
	return fmt.Errorf("unknown key; did you mean %s%s?", prefix, strings.ToUpper(strings.ReplaceAll(meant.Path, ".", levelSeparator)))
}
