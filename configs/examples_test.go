package configs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pontoon/configs/internal/schema"
)

const manual = "../docs/configuration.md"

func exampleFiles(tb testing.TB) []string {
	tb.Helper()
	names, err := filepath.Glob("*.yaml")
	if err != nil || len(names) == 0 {
		tb.Fatalf("no example files: %v", err)
	}
	return names
}

func readText(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Clean(name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func leaves(field *schema.Field) []*schema.Field {
	if field.Fields == nil {
		return []*schema.Field{field}
	}
	var all []*schema.Field
	for _, child := range field.Fields {
		all = append(all, leaves(child)...)
	}
	return all
}

func TestExampleFilesLoad(t *testing.T) {
	for _, name := range exampleFiles(t) {
		if _, err := Load(Source{File: name}); err != nil {
			t.Error(err)
		}
	}
}

func TestExamplesInTheManualLoad(t *testing.T) {
	for _, block := range regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllStringSubmatch(readText(t, manual), -1) {
		mustLoad(t, block[1], Source{})
	}
}

func TestTheFullExampleShowsTheDefaults(t *testing.T) {
	config := mustLoad(t, readText(t, "pontoon.yaml"), Source{})
	wantEqual(t, len(config.Templates[0].Settings), len(attributeSchema.Fields))
	wantEqual(t, config.AttributesFor("a"), defaultAttributes)
	config.Templates, config.Topics, config.rules = nil, nil, nil
	wantEqual(t, config, mustLoad(t, "", Source{}))
}

func TestEveryKeyIsInTheFullExampleAndTheManual(t *testing.T) {
	example, text := readText(t, "pontoon.yaml"), readText(t, manual)
	for _, field := range leaves(rootSchema) {
		if !strings.Contains(example, " "+field.Key+": ") {
			t.Errorf("pontoon.yaml lacks %s", field.Path)
		}
		cell := ""
		if field.Default != "" {
			cell = "`" + field.Default + "` |"
		}
		if !strings.Contains(text, "| `"+field.Key+"` | "+cell) && !strings.Contains(text, "| `"+field.Path+"` | "+cell) {
			t.Errorf("%s lacks a row for %s with its default %q", manual, field.Path, field.Default)
		}
	}
}

func TestNoKeyIsBothSupportedAndUnsupported(t *testing.T) {
	for _, section := range append(slices.Clone(rootSchema.Fields), rootSchema) {
		for _, key := range unsupported[section.Path] {
			if section.Child(key) != nil {
				t.Errorf("remove %s from unsupported[%q]", key, section.Path)
			}
		}
	}
}
