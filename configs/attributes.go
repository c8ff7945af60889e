package configs

import (
	"reflect"
	"slices"
	"strings"

	"pontoon/configs/internal/schema"
	"pontoon/internal/topic"
)

// The attributes that have rules of their own.
const (
	keyErrorDestination = "error_destination"
	keyIdleExpiry       = "idle_expiry"
	keyNoSubscribers    = "no_subscribers"
	keyNotes            = "notes"
	keyOverrides        = "overrides"
	keyPaused           = "paused"
	keyQuota            = "quota"
	keySort             = "sort"
	keyThresholds       = "thresholds"
	keyUnitOfWork       = "unit_of_work"
)

var (
	attributeSchema   = schema.Describe(reflect.TypeFor[Attributes](), schemaOptions)
	defaultAttributes = defaultsOf[Attributes](attributeSchema)
)

// defaultsOf returns the struct that section describes, with its defaults.
func defaultsOf[T any](section *schema.Field) T {
	var result T
	setDefaults(reflect.ValueOf(&result).Elem(), section)
	return result
}

func setDefaults(target reflect.Value, section *schema.Field) {
	for key, value := range section.Defaults() {
		child := section.Child(key)
		if _, isSection := value.(map[string]any); isSection {
			setDefaults(target.Field(child.Index), child)
		} else {
			target.Field(child.Index).Set(reflect.ValueOf(value))
		}
	}
}

// AttributesFor returns the attributes of a topic name or of "$queue/NAME", or those that hold for
// the whole of a filter. It allocates nothing and is safe for concurrent use. It goes by the entries
// that Load read, not by later changes to the Config.
func (c *Config) AttributesFor(nameOrFilter string) Attributes {
	attributes := defaultAttributes
	c.resolve(nameOrFilter, func(s settings) { s.apply(&attributes) })
	return attributes
}

// CopyAttributes returns the attributes of the copy that a queue, given as "$queue/NAME", collects
// from a topic: the topic's, except for what the queue's entry, template or patterns set. The
// dead-letter queue also keeps its own limits. Like AttributesFor, it allocates nothing.
func (c *Config) CopyAttributes(topic, queue string) Attributes {
	attributes := c.AttributesFor(topic)
	if name, isQueue := queueName(queue); isQueue {
		c.queueRules.resolve(name, false, func(s settings) { s.apply(&attributes) })
		c.queueRules.unjoined[queue].apply(&attributes)
	}
	return attributes
}

// resolve visits the settings that bear on a name or filter, weakest first.
func (c *Config) resolve(nameOrFilter string, visit func(settings)) {
	if name, isQueue := queueName(nameOrFilter); isQueue {
		if len(c.rules) > 0 && len(c.rules[0].levels) == 0 {
			visit(c.rules[0].settings)
		}
		c.queueRules.resolve(name, true, visit)
	} else {
		for i := range c.rules {
			if r := &c.rules[i]; strings.HasPrefix(nameOrFilter, r.prefix) && r.covers(nameOrFilter) {
				if visit(r.settings); r.notes != nil && r.isAt(nameOrFilter) {
					visit(r.notes)
				}
			}
		}
	}
	if last := c.queueRules.unjoined[nameOrFilter]; last != nil {
		visit(last)
	}
}

func queueName(neutral string) (string, bool) {
	return strings.CutPrefix(neutral, topic.QueuePrefix)
}

// setting is the value of one field of Attributes.
type setting struct {
	field  *schema.Field
	value  any
	source string // as in Setting
}

// settings are applied in order, so a later one wins.
type settings []setting

// apply avoids reflect.Value.Set, which would move the attributes to the heap.
func (all settings) apply(attributes *Attributes) {
	fields := reflect.ValueOf(attributes).Elem()
	for _, s := range all {
		switch value := s.value.(type) {
		case string:
			fields.Field(s.field.Index).SetString(value)
		case bool:
			fields.Field(s.field.Index).SetBool(value)
		case *Extraction:
			attributes.Extract = value.orNil()
		case Overrides:
			attributes.Overrides = value
		case Pauses:
			attributes.Paused = value
		case *Sorting:
			attributes.Sort = value
		case Thresholds:
			attributes.Thresholds = value
		default:
			fields.Field(s.field.Index).SetInt(reflect.ValueOf(value).Int())
		}
	}
}

func (all settings) without(key string) settings {
	return slices.DeleteFunc(all, func(s setting) bool { return s.field.Key == key })
}

// valueOf returns the attribute that field describes.
func (a Attributes) valueOf(field *schema.Field) any {
	return reflect.ValueOf(a).Field(field.Index).Interface()
}
