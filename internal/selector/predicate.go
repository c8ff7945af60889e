package selector

import (
	"strings"
	"unicode/utf8"
)

var comparisons = map[string]operator{
	"=": opEqual, "<>": opUnequal, "<": opLess, "<=": opLessOrEqual, ">": opGreater, ">=": opGreaterOrEqual,
}

func (p *parser) predicate() *node {
	left := p.sum()
	if op, found := comparisons[p.token.text]; found && p.token.kind == tokenFixed {
		p.advance()
		return p.finish(left.start, p.comparison(op, left, p.sum()))
	}
	var n *node
	negated := p.accept("NOT")
	switch {
	case p.accept("BETWEEN"):
		return p.finish(left.start, p.between(left, negated))
	case p.accept("IN"):
		n = p.in(left)
	case p.accept("LIKE"):
		n = p.like(left)
	case negated:
		p.expected("BETWEEN, IN or LIKE")
		return left
	case p.accept("IS"):
		p.refuseHyphens(left)
		negated = p.accept("NOT")
		p.expect("NULL")
		n = &node{op: opIsNull, operands: []*node{left}}
	default:
		return left
	}
	if negated {
		n = negation(n)
	}
	return p.finish(left.start, n)
}

func (p *parser) comparison(op operator, left, right *node) *node {
	if op != opEqual && op != opUnequal {
		// JMS 3.8.1.1: strings and booleans have only = and <>.
		p.need(typeNumber, left)
		p.need(typeNumber, right)
	} else if right.staticType() == typeString {
		p.refuseHyphens(left)
	}
	return &node{op: op, operands: []*node{left, right}}
}

func (p *parser) between(left *node, negated bool) *node {
	p.need(typeNumber, left)
	low := p.need(typeNumber, p.sum())
	p.expect("AND")
	n := &node{op: opBetween, operands: []*node{left, low, p.need(typeNumber, p.sum())}}
	if negated {
		n.op = opNotBetween
	}
	return n
}

func (p *parser) in(left *node) *node {
	members := &set{texts: map[string]bool{}}
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		if p.token.kind == tokenString {
			members.texts[p.advance().text] = true
			continue
		}
		negative := p.accept("-")
		if signed := negative || p.accept("+"); p.token.kind == tokenNumber {
			members.numbers = append(members.numbers, p.number(negative))
		} else if signed {
			p.expected("a number")
		} else {
			p.expected("a string or a number")
		}
	}
	p.expect(")")
	if len(members.texts) > 0 {
		p.refuseHyphens(left)
	}
	return &node{op: opIn, operands: []*node{left}, set: members}
}

func (p *parser) like(left *node) *node {
	p.refuseHyphens(left)
	p.need(typeString, left)
	text, escape := p.string("a pattern in single quotes"), noEscape
	if p.accept("ESCAPE") {
		character := p.string("a character in single quotes")
		if utf8.RuneCountInString(character.text) != 1 {
			p.fail(character.start, "ESCAPE takes one character, not %s", quote(character.text))
		}
		escape, _ = utf8.DecodeRuneInString(character.text)
	}
	compiled, ok := compilePattern(text.text, escape)
	if !ok {
		p.fail(text.start, "in the pattern, the escape character %q must come before %%, _ or itself", escape)
	}
	return &node{op: opLike, operands: []*node{left}, pattern: compiled}
}

func (p *parser) string(what string) token {
	if p.token.kind != tokenString {
		p.expected(what)
	}
	return p.advance()
}

// refuseHyphens catches a name such as dlq-reason, which reads as a subtraction. It is called where
// a number makes no sense, so the selector would go wrong in silence.
func (p *parser) refuseHyphens(n *node) {
	if p.err != nil || n.op != opArithmetic {
		return
	}
	text := p.text[n.start:n.end]
	first, _ := utf8.DecodeRuneInString(text)
	if startsIdentifier(first) && strings.TrimFunc(text, func(r rune) bool { return r == '-' || continuesWord(r) }) == "" {
		p.fail(n.start, "a name with a hyphen needs double quotes: write %s", quote(text))
	}
}
