package configs

import (
	"cmp"

	"pontoon/configs/internal/schema"
)

const defaultSource = "default"

// Setting is one attribute in force, with where it comes from.
type Setting struct {
	Key string
	// Value is as a file would give it: a bool, an int, a string, or a map or slice of those.
	// It is nil for an npmsgdlv or notes that no entry sets.
	Value any
	// Source is "default", "dead_letter", or an entry, as in "topics: plant/# (template critical)".
	Source string
}

// ExplainAttributes returns what AttributesFor does, attribute by attribute in the schema's order,
// and then the aliases.
func (c *Config) ExplainAttributes(name string) []Setting {
	attributes := defaultAttributes
	sources := map[*schema.Field]string{}
	c.resolve(name, func(all settings) {
		all.apply(&attributes)
		for _, s := range all {
			sources[s.field] = s.source
		}
	})
	explained := make([]Setting, len(attributeSchema.Fields))
	for i, field := range attributeSchema.Fields {
		explained[i] = Setting{Key: field.Key, Value: attributes.written(field), Source: cmp.Or(sources[field], defaultSource)}
	}
	return append(explained, c.explainAliases(name))
}

func (a Attributes) written(field *schema.Field) any {
	switch value := a.valueOf(field); {
	case field.Key == keyErrorDestination:
		return formatErrorDestination(a.ErrorDestination)
	case field.Key == "extract":
		return a.Extract.written()
	case field.Key == keyOverrides:
		return a.Overrides.written(field)
	case field.Key == keyPaused:
		return a.Paused.Words()
	case field.Key == keySort:
		return a.Sort.written()
	case field.Key == keyThresholds:
		return a.Thresholds.written(field)
	case field.Key == keyQuota:
		return cmp.Or(a.Quota, noQuota)
	case value == "":
		return nil
	default:
		return field.Written(value)
	}
}
