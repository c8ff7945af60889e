package configs

import (
	_ "embed"
	"strings"

	"pontoon/configs/internal/schema"
)

//go:embed descriptions.txt
var descriptions string

// JSONSchema returns a JSON Schema of the configuration file, for editors. It accepts every file that
// [Load] does, and finds the mistakes that show in one key alone.
func JSONSchema() ([]byte, error) {
	notes := schema.Notes{
		Title:        "Pontoon configuration",
		Descriptions: map[string]string{},
		Choices:      map[string][]string{"DeadLetterMatch.reason": reasonNames()},
	}
	var section string
	for line := range strings.Lines(descriptions) {
		if key, text, isKey := strings.Cut(strings.TrimSpace(line), ": "); isKey && line[0] == ' ' {
			notes.Descriptions[section+"."+key] = text
		} else {
			section = key
		}
	}
	return schema.JSONSchema(rootSchema, notes)
}
