package schema

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxSpentBytes is more than any file within MaxFileBytes costs, unless it multiplies itself.
const maxSpentBytes = 16 * MaxFileBytes

// document is a koanf.Parser for one YAML file. It works from yaml.Node because koanf's own parser
// has no line numbers, gives up at a repeated key, and turns the name 1.10 into the number 1.1.
type document struct {
	*Loader
	path  string
	lines []string
}

// Unmarshal returns the valid values of the file, each with the type of its field.
func (d *document) Unmarshal(data []byte) (map[string]any, error) {
	text := decodeText(data)
	d.lines = strings.Split(text, "\n")
	if line, err := checkCharacters(d.lines); err != nil {
		return nil, d.fatal(line, err)
	}
	roots, err := parseDocuments(text)
	if err != nil {
		return nil, d.fatal(explainSyntaxError(d.lines, err, d.root.secretKeys()))
	}
	if len(roots) == 0 {
		return map[string]any{}, nil
	}
	if roots[0].Kind != yaml.MappingNode {
		return nil, d.fatal(roots[0].Line, fmt.Errorf("the file must hold keys and values, as in log: {level: info}, not %s", describe(roots[0])))
	}
	if len(roots) > 1 {
		d.report.Add(d.origin(roots[1]), "", errors.New("a second YAML document starts here; remove the --- above it"))
	}
	values := d.section(d.root, "", roots[0])
	if d.exhausted() {
		return nil, d.fatal(0, fmt.Errorf("its aliases and references expand to more than %s", formatSize(maxSpentBytes)))
	}
	return values, nil
}

// Marshal completes koanf.Parser.
func (*document) Marshal(map[string]any) ([]byte, error) {
	return nil, errors.ErrUnsupported
}

func (d *document) fatal(line int, err error) error {
	return fmt.Errorf("%s: %w", Origin{Name: d.path, Line: line}, err)
}

func (d *document) origin(node *yaml.Node) Origin {
	return Origin{Name: d.path, Line: node.Line, Column: node.Column}
}

func (d *document) exhausted() bool {
	return d.spentBytes > maxSpentBytes
}

// section reads a mapping, which is a section or one entry of a list.
func (d *document) section(field *Field, path string, node *yaml.Node) map[string]any {
	values := field.Defaults()
	var meant []string
	for _, p := range d.pairs(path, node) {
		if d.exhausted() {
			return values
		}
		origin, key := d.origin(p.key), join(path, printable(p.name))
		child := field.Child(p.name)
		if child == nil && field.holdsSecret() && isNull(p.value) {
			d.report.Add(origin, path, errors.New(strayText))
			continue
		}
		if child == nil {
			problem, near := unknownKey(d.root, field, p.name)
			d.report.Add(origin, key, errors.New(problem))
			if near != "" {
				meant = append(meant, join(path, near))
			}
			continue
		}
		d.report.origins[key] = origin
		if value, ok := d.value(child, origin, key, p.value); ok {
			values[child.Key] = value
		}
	}
	// A misspelt key is one problem, not also a missing key or a clash of its default.
	for _, key := range meant {
		if _, written := d.report.Origin(key); !written {
			d.report.failed[key] = true
		}
	}
	d.checkPresence(field, path, values)
	return values
}

// checkPresence reports the keys that must be written and are not, and the reverse.
func (d *document) checkPresence(field *Field, path string, values map[string]any) {
	protocol, _ := values["protocol"].(string)
	for _, child := range field.Fields {
		key := join(path, child.Key)
		switch origin, written := d.report.Origin(key); {
		case d.report.Failed(key):
		case child.required && !written:
			problem := "is required"
			if child.kind == kindStrings {
				problem += "; it may be []"
			} else if child.enum != nil {
				problem += ": " + list(child.enum, "or")
			}
			d.report.reject(d.report.origins[path], key, errors.New(problem))
		case written && child.protocol != "" && protocol != "" && child.protocol != protocol:
			d.report.reject(origin, key, fmt.Errorf("applies only to protocol %s, and this is %s", child.protocol, protocol))
		}
	}
}

func (d *document) value(field *Field, origin Origin, key string, node *yaml.Node) (any, bool) {
	var err error
	switch tagged := node.Style&yaml.TaggedStyle != 0 && !standardTag.MatchString(node.Tag); {
	case tagged && field.secret:
		err = errors.New("starts with !, which makes it a YAML tag; quote it")
	case tagged:
		err = fmt.Errorf("the YAML tag %s is not supported", printable(node.Tag))
	case field.ifEmpty != "" && field.isLeftEmpty(node):
		err = errors.New("is empty; " + field.ifEmpty)
	case field.inherited && node.Kind == yaml.ScalarNode && strings.EqualFold(strings.TrimSpace(node.Value), AsParent):
		return AsParent, true
	case field.Fields != nil && isNull(node):
		return nil, false // all of it is commented out
	case field.kind == kindSection && node.Kind == yaml.MappingNode:
		return d.section(field, key, node), true
	case field.kind == kindSection:
		err = notKeys(field, node)
	case field.kind == kindList && node.Kind == yaml.SequenceNode:
		return d.entries(field, key, node), true
	case field.kind == kindList && field.holdsSecret() && node.Kind == yaml.ScalarNode:
		err = errors.New(`must be a list, not a single value; start each entry with "- "`)
	case field.kind == kindList:
		err = fmt.Errorf(`must be a list, not %s; start each entry with "- "`, describe(node))
	case field.kind == kindStrings:
		return d.strings(field, origin, key, node), true
	case field.kind == kindTable && node.Kind == yaml.MappingNode:
		return d.table(field.table, origin, key, node)
	case field.kind == kindTable && node.Kind == yaml.SequenceNode:
		err = field.table.errNotTable()
	default:
		if err = d.checkScalar(field, origin, node); err == nil {
			return d.parse(field, origin, key, scalarText(node))
		}
	}
	d.report.reject(origin, key, err)
	return nil, false
}

// isLeftEmpty does not count {} or a list of no entries, which are written on purpose.
func (f *Field) isLeftEmpty(node *yaml.Node) bool {
	if f.kind == kindStrings {
		return node.Kind == yaml.SequenceNode && len(node.Content) == 0
	}
	return isNull(node)
}

// entries keeps a place for a bad entry, so that indexes in later messages match the file.
func (d *document) entries(field *Field, path string, node *yaml.Node) []any {
	var entries []any
	for i, item := range node.Content {
		if d.spentBytes += entryCost; d.exhausted() {
			break
		}
		origin, key := d.origin(item), fmt.Sprintf("%s[%d]", path, i)
		d.report.origins[key] = origin
		if item = resolve(item); item.Kind == yaml.MappingNode {
			entries = append(entries, d.section(field, key, item))
			continue
		}
		d.report.reject(origin, key, notKeys(field, item))
		entries = append(entries, field.Defaults())
	}
	return entries
}

// entryCost stands for the memory that an entry takes, however short its text.
const entryCost = 256

var (
	standardTag  = regexp.MustCompile(`^!!(?:str|int|float|bool|null|map|seq)$`)
	reference    = regexp.MustCompile(`\$\{(?:env|file):`)
	commentValue = regexp.MustCompile(`[:-]\s+#`)
)

func (d *document) checkScalar(field *Field, origin Origin, node *yaml.Node) error {
	plain := node.Style == 0
	switch {
	case node.Kind != yaml.ScalarNode:
		return fmt.Errorf("must be a single value, not %s", describe(node))
	case isNull(node) && origin.Line <= len(d.lines) && commentValue.MatchString(d.lines[origin.Line-1]):
		return errors.New("has no value: " + quoteHash)
	case isNull(node):
		return errors.New("has no value; give one or remove the key")
	case plain && strings.Contains(node.Value, "${") && (field.variables == nil || reference.MatchString(node.Value)):
		// It parses here but not between braces, so one rule for both is less surprising.
		return errors.New(quoteReference)
	case plain && strings.IndexAny(node.Value, "“”„‘’«") == 0:
		return fmt.Errorf(`%s is in typographic quotes; use " instead`, field.quote(node.Value))
	default:
		return nil
	}
}

// scalarText drops the line end that a block scalar (| or >) adds.
func scalarText(node *yaml.Node) string {
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return strings.TrimRight(node.Value, "\n")
	}
	return node.Value
}

func notKeys(field *Field, node *yaml.Node) error {
	found := describe(node)
	if field.Path != "" && field.secretKeys() != nil && node.Kind == yaml.ScalarNode {
		found = "a single value; check that a colon and a plain space follow each key"
	}
	return fmt.Errorf(`must hold keys and values, as in "%s: ...", not %s`, field.Fields[0].Key, found)
}

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "keys and values"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(node):
		return "nothing"
	default:
		return Quote(node.Value)
	}
}
