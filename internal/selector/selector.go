// Package selector picks messages by their headers and JSON fields, in JMS's subset of SQL-92.
package selector

import (
	"strings"
	"unicode/utf8"
)

// Limits bound a selector. Zero is no bound, but nesting always ends at 10,000 levels.
type Limits struct{ MaxBytes, MaxDepth int }

// activeMQPrefix asks ActiveMQ to convert header strings, which is always done here.
const activeMQPrefix = "convert_string_expressions:"

// Selector is a parsed selector. It is immutable, and nil matches every message.
type Selector struct {
	text string
	root *node
}

// Parse returns nil for a text that is blank. Its error gives the position of the fault.
func Parse(text string, limits Limits) (*Selector, error) {
	condition := strings.TrimPrefix(strings.TrimLeft(text, whitespace), activeMQPrefix)
	if strings.TrimLeft(condition, whitespace) == "" {
		return nil, nil
	}
	p := parser{lexer: lexer{text: text, offset: len(text) - len(condition)}, maxDepth: limits.MaxDepth}
	if limit := limits.MaxBytes; limit > 0 && len(text) > limit {
		for limit > 0 && !utf8.RuneStart(text[limit]) {
			limit--
		}
		p.fail(limit, "it is longer than %d bytes (limits.max_selector_length)", limits.MaxBytes)
		return nil, p.err
	}
	root := p.selector()
	if p.err != nil {
		return nil, p.err
	}
	return &Selector{text: text, root: root}, nil
}

// String returns the text, which is empty for nil.
func (s *Selector) String() string {
	if s == nil {
		return ""
	}
	return s.text
}

// Matches reports whether the selector is true of a message: neither false nor unknown.
func (s *Selector) Matches(subject *Subject) bool {
	return s == nil || s.root.test(subject) == yes
}
