package selector

import "strings"

// truth is SQL's three-valued logic (JMS 3.8.1.2). In this order AND is the least and OR the greatest.
type truth uint8

const (
	no truth = iota
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

func (t truth) and(u truth) truth { return min(t, u) }
func (t truth) or(u truth) truth  { return max(t, u) }
func (t truth) not() truth        { return yes - t }

func (t truth) value() value {
	if t == unknown {
		return value{}
	}
	return value{kind: kindBoolean, integer: int64(t)}
}

type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindExact
	kindApproximate
	// kindHuge is a message's whole number beyond int64. It has its digits, and a float for arithmetic.
	kindHuge
	// kindString is a literal, which is never anything but text.
	kindString
	// kindText is a header or a JSON string, which is a number or a boolean where one is called for.
	kindText
	// kindComposite is a JSON object or array.
	kindComposite
)

// value is the result of an expression. The zero value is NULL.
type value struct {
	kind    kind
	integer int64 // a boolean keeps its truth here
	float   float64
	text    string
}

func exact(n int64) value         { return value{kind: kindExact, integer: n} }
func approximate(f float64) value { return value{kind: kindApproximate, float: f} }
func textual(text string) value   { return value{kind: kindText, text: text} }

func (v value) isNumber() bool {
	return v.kind == kindExact || v.kind == kindApproximate || v.kind == kindHuge
}

func (v value) isText() bool { return v.kind == kindString || v.kind == kindText }

// isOpaque reports whether every comparison with the value is unknown.
func (v value) isOpaque() bool { return v.kind == kindNull || v.kind == kindComposite }

// truth returns the value as a condition.
func (v value) truth() truth {
	switch {
	case v.kind == kindBoolean:
		return truth(v.integer)
	case v.kind == kindText && strings.EqualFold(v.text, "true"):
		return yes
	case v.kind == kindText && strings.EqualFold(v.text, "false"):
		return no
	}
	return unknown
}

// number returns the value as a number, or NULL.
func (v value) number() value {
	switch {
	case v.isNumber():
		return v
	case v.kind == kindText:
		return parseNumber(v.text)
	}
	return value{}
}
