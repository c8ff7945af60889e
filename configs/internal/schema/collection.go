package schema

import (
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Table describes a mapping from names of the author's choice to strings.
type Table struct {
	// Example is one as it is written, for messages.
	Example string
	MaxRows int
	// The errors of the checks read on from the text, like those of Options.Checks.
	CheckName, CheckValue func(string) error
	// Build returns the field's value for the rows, which are in the order of the file.
	Build func(rows []Row) any
}

// Row is one name of a Table, with its value.
type Row struct{ Name, Value string }

func (t *Table) errNotTable() error {
	return fmt.Errorf("must hold names and values, as in %s, or be {} for none", t.Example)
}

// table keeps the rows out of koanf's maps, which have no order and split names at dots.
func (d *document) table(table *Table, origin Origin, path string, node *yaml.Node) (any, bool) {
	pairs := d.pairs(path, node)
	if len(pairs) > table.MaxRows {
		d.report.reject(origin, path, fmt.Errorf("has %d names; the most is %d", len(pairs), table.MaxRows))
		return nil, false
	}
	cell := &Field{kind: kindString, typ: reflect.TypeFor[string](), check: table.CheckValue}
	var rows []Row
	for _, p := range pairs {
		origin := d.origin(p.key)
		if err := table.CheckName(p.name); err != nil {
			d.report.Add(origin, path, fmt.Errorf("%s %w", Quote(p.name), err))
		} else if value, ok := d.value(cell, origin, join(path, printable(p.name)), p.value); ok {
			rows = append(rows, Row{p.name, value.(string)})
		}
	}
	return table.Build(rows), true
}

// item describes one of a field's strings.
func (f *Field) item() *Field {
	return &Field{kind: kindString, typ: reflect.TypeFor[string](), check: f.check, enum: f.enum, variables: f.variables, secret: f.secret}
}

// parseStrings reads the strings of an environment variable, which has commas between them.
func (f *Field) parseStrings(text string) (texts []string, err error) {
	for part := range strings.SplitSeq(text, ",") {
		value, err := f.item().parse(strings.TrimSpace(part))
		if err != nil {
			return nil, err
		}
		texts = append(texts, value.(string))
	}
	return texts, nil
}

// strings reads a list of strings that differ, or a single one. It leaves out the bad ones.
func (d *document) strings(field *Field, origin Origin, path string, node *yaml.Node) []string {
	item := field.item()
	if node.Kind != yaml.SequenceNode {
		separators := ", "
		if field.variables != nil {
			separators = "," // these are names of people and things, as in Meter 1
		}
		if node.Style == 0 && strings.ContainsAny(node.Value, separators) {
			d.report.reject(origin, path, fmt.Errorf("%s could be one value or several; write a list as [a, b], or quote a single value", field.quote(node.Value)))
		} else if value, ok := d.value(item, origin, path, node); ok {
			return []string{value.(string)}
		}
		return nil
	}
	var texts []string
	keys := map[string]string{}
	for i, child := range node.Content {
		if d.spentBytes += pairCost; d.exhausted() {
			break
		}
		origin, key := d.origin(child), fmt.Sprintf("%s[%d]", path, i)
		value, ok := d.value(item, origin, key, resolve(child))
		switch text, _ := value.(string); {
		case !ok:
		case keys[text] != "":
			d.report.Add(origin, key, fmt.Errorf("repeats %s; remove one of them", keys[text]))
		default:
			keys[text] = key
			texts = append(texts, text)
		}
	}
	return texts
}
