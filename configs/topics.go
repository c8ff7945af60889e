package configs

import (
	"errors"
	"fmt"
	"strings"

	"pontoon/configs/internal/schema"
	"pontoon/internal/topic"
)

// maxSuggestions bounds the search for near template names, which compares each with each.
const maxSuggestions = 100

func checkTopic(filter string) error {
	if err := topic.CheckFilter(filter); err != nil {
		return fmt.Errorf("is not a topic: %w", err)
	}
	switch {
	case strings.HasPrefix(filter, topic.SharePrefix):
		return errors.New("names a shared subscription; write its filter without $share and the group")
	case strings.HasPrefix(filter, topic.QueuePrefix):
		return errors.New("names a queue, not a topic")
	default:
		return nil
	}
}

// nodeOf returns the levels of the node that an entry's topic names. The root has none.
func nodeOf(filter string) []string {
	if filter == "#" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(filter, "/#"), "/")
}

func (c *Config) checkTopics(report *schema.Report) {
	c.checkTemplates(report)
	nodes := map[string]string{}
	for i, entry := range c.Topics {
		key := entryKey("topics", i)
		if report.Failed(key + ".topic") {
			continue
		}
		node := strings.TrimSuffix(entry.Topic, "/#")
		if first, repeated := nodes[node]; repeated {
			blame(report, key+".topic", "%s covers the same topics as %s; merge the two entries", schema.Quote(entry.Topic), first)
			continue
		}
		nodes[node] = key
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
	for i, entry := range c.Topics {
		if !complete || entry.Template == "" || keys[entry.Template] != "" {
			continue
		}
		hint := ""
		if unknown++; unknown <= maxSuggestions {
			hint = schema.DidYouMean(entry.Template, names)
		}
		blame(report, entryKey("topics", i)+".template", "%s is not the name of a template%s", schema.Quote(entry.Template), hint)
	}
}
