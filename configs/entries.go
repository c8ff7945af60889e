package configs

import (
	"fmt"
	"slices"

	"pontoon/configs/internal/schema"
	"pontoon/internal/topic"
)

// maxSuggestions bounds the search for near template names, which compares each with each.
const maxSuggestions = 100

// entry is what the entries of topics and of queues have in common.
type entry struct {
	list, key string // "queues" and "queues[0]"
	name      string
	aliases   []string
	own       map[string]any
	template  string
	// templateKey and templated are the template's place and settings, if it exists.
	templateKey string
	templated   map[string]any
}

func (c *Config) topicEntries() []entry {
	entries := make([]entry, len(c.Topics))
	for i, t := range c.Topics {
		entries[i] = entry{list: "topics", key: entryKey("topics", i), name: t.Topic, aliases: t.Aliases, own: t.Settings, template: t.Template}
	}
	return c.withTemplates(entries)
}

func (c *Config) queueEntries() []entry {
	entries := make([]entry, len(c.Queues))
	for i, q := range c.Queues {
		entries[i] = entry{list: "queues", key: entryKey("queues", i), name: q.Name, aliases: q.Aliases, own: q.Settings, template: q.Template}
	}
	return c.withTemplates(entries)
}

func (c *Config) withTemplates(entries []entry) []entry {
	indexes := map[string]int{}
	for i, template := range c.Templates {
		indexes[template.Name] = i
	}
	for i, e := range entries {
		if index, found := indexes[e.template]; found && e.template != "" {
			entries[i].templateKey, entries[i].templated = entryKey("templates", index), c.Templates[index].Settings
		}
	}
	return entries
}

// lookup returns the value that the entry gives an attribute, or nil if it leaves it to the parent.
func (e entry) lookup(attribute string) (value any, own bool) {
	if value, own = e.own[attribute]; !own {
		value = e.templated[attribute]
	}
	if value == schema.AsParent {
		return nil, own
	}
	return value, own
}

// keyOf returns the key at which the entry's value of an attribute is written.
func (e entry) keyOf(attribute string) string {
	if _, own := e.own[attribute]; own {
		return e.key + "." + attribute
	}
	return e.templateKey + "." + attribute
}

func (e entry) neutralName() string {
	if e.list == "queues" {
		return topic.QueuePrefix + e.name
	}
	return e.name
}

func (e entry) source() string {
	return e.list + ": " + e.name
}

func (e entry) settings() settings {
	var all settings
	direct, templated := e.source(), fmt.Sprintf("%s (template %s)", e.source(), e.template)
	for _, field := range attributeSchema.Fields {
		switch value, own := e.lookup(field.Key); {
		case value == nil, field.Key == keyNotes:
		case own:
			all = append(all, setting{field, value, direct})
		default:
			all = append(all, setting{field, value, templated})
		}
	}
	return all
}

// notes are apart from settings, since nothing inherits them.
func (e entry) notes() settings {
	if value, own := e.lookup(keyNotes); own && value != nil {
		return settings{{attributeSchema.Child(keyNotes), value, e.source()}}
	}
	return nil
}

// allSettings yields the attributes that are written, wherever they can be, with the key of their entry.
func (c *Config) allSettings(yield func(key string, written map[string]any) bool) {
	more := true
	visit := func(list string, index int, written map[string]any) {
		more = more && (len(written) == 0 || yield(entryKey(list, index), written))
	}
	for i, t := range c.Templates {
		visit("templates", i, t.Settings)
	}
	for i, t := range c.Topics {
		visit("topics", i, t.Settings)
	}
	for i, q := range c.Queues {
		visit("queues", i, q.Settings)
	}
	for i, p := range c.Policies.Messaging {
		visit(keyMessaging, i, p.Settings)
	}
	for i, l := range c.Links {
		visit("links", i, l.Settings)
	}
}

func (c *Config) checkTemplates(report *schema.Report) {
	var names []string
	keys := map[string]string{}
	complete := !report.Failed("templates") // else a name that seems unknown may be a rejected one
	for i, template := range c.Templates {
		key := entryKey("templates", i)
		switch first, repeated := keys[template.Name]; {
		case report.Failed(key + ".name"):
			complete = false
		case repeated:
			blame(report, key+".name", "%s is also the name of %s", schema.Quote(template.Name), first)
		default:
			keys[template.Name] = key
			names = append(names, template.Name)
		}
	}
	unknown := 0
	for _, e := range slices.Concat(c.topicEntries(), c.queueEntries()) {
		if !complete || e.template == "" || e.templateKey != "" {
			continue
		}
		hint := ""
		if unknown++; unknown <= maxSuggestions {
			hint = schema.DidYouMean(e.template, names)
		}
		blame(report, e.key+".template", "%s is not the name of a template%s", schema.Quote(e.template), hint)
	}
}
