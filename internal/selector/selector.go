// Package selector picks messages by their headers and JSON fields, in JMS's subset of SQL-92.
package selector

import "pontoon/internal/message"

// Limits bound a selector. Zero is no bound.
type Limits struct{ MaxBytes, MaxDepth int }

// Selector is a parsed selector. It is immutable, and nil matches every message.
type Selector struct{ text string }

// Parse returns nil for a text that is blank. Its error gives the position of the fault.
func Parse(text string, limits Limits) (*Selector, error) { panic("not written") }

// String returns the text, which is empty for nil.
func (s *Selector) String() string { panic("not written") }

// Matches reports whether the selector is true of a message: neither false nor unknown.
func (s *Selector) Matches(subject *Subject) bool { panic("not written") }

// Subject is a message under examination. It remembers what it has worked out, so one serves all
// selectors that look at the message. It is not safe for concurrent use.
type Subject struct {
	Message *message.Message
	// Deliveries counts the times that the message has been delivered before.
	Deliveries int
}

// Source is where the attribute extract takes a property from: body.a.b or topic.2.
type Source struct{}

// ParseSource is the only maker of a Source.
func ParseSource(text string) (Source, error) { panic("not written") }

// Read returns the value as the text of a property, if the message has it.
func (s Source) Read(subject *Subject) (value string, found bool) { panic("not written") }
