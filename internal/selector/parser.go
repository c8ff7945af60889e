package selector

import "strings"

// depthCeiling bounds the stack of parser and evaluator, whatever the limits are.
const depthCeiling = 10_000

// parser descends through the grammar of JMS 3.8.1.1, from the loosest operator to the tightest:
//
//	or        = and {OR and}
//	and       = not {AND not}
//	not       = NOT not | predicate
//	predicate = sum [comparison sum | [NOT] BETWEEN … | [NOT] IN … | [NOT] LIKE … | IS [NOT] NULL]
//	sum       = product {(+|-) product}
//	product   = unary {(*|/) unary}
//	unary     = (+|-) unary | literal | identifier | "(" or ")"
//
// After a fault it goes on to return nodes, which are never evaluated.
type parser struct {
	lexer
	depth, maxDepth int
}

func (p *parser) selector() *node {
	p.advance()
	root := p.or()
	if p.token.kind != tokenEnd {
		p.expected("AND, OR or the end")
	}
	return p.need(typeCondition, root)
}

func (p *parser) at(text string) bool { return p.token.kind == tokenFixed && p.token.text == text }

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.expected(text)
	}
}

func (p *parser) expected(what string) {
	found := "the end"
	if p.token.kind != tokenEnd {
		found = quote(p.text[p.token.start:p.token.end])
	}
	p.fail(p.token.start, "expected %s, found %s", what, found)
}

// need refuses an operand that no message could give the wanted type.
func (p *parser) need(wanted staticType, n *node) *node {
	if found := n.staticType(); p.err == nil && found != wanted && found != typeOpen {
		p.fail(n.start, "expected %s, but %s is %s", wanted, quote(p.text[n.start:n.end]), found)
	}
	return n
}

// finish notes that a node reaches from start to the last token taken.
func (p *parser) finish(start int, n *node) *node {
	n.start, n.end = start, max(start, p.previousEnd)
	return n
}

// nested parses one level further down, after the token at start.
func (p *parser) nested(start int, parse func() *node) *node {
	p.depth++
	if p.maxDepth > 0 && p.depth > p.maxDepth {
		p.fail(start, "it is nested more than %d deep (limits.max_selector_depth)", p.maxDepth)
	} else if p.depth > depthCeiling {
		p.fail(start, "it is nested more than %d deep, the most that limits.max_selector_depth can allow", depthCeiling)
	}
	n := parse()
	p.depth--
	return n
}

func (p *parser) or() *node  { return p.junction(opOr, "OR", p.and) }
func (p *parser) and() *node { return p.junction(opAnd, "AND", p.not) }

// junction keeps a chain flat, so that its length costs no stack.
func (p *parser) junction(op operator, keyword string, operand func() *node) *node {
	first := operand()
	if !p.at(keyword) {
		return first
	}
	n := &node{op: op, operands: []*node{p.need(typeCondition, first)}}
	for p.accept(keyword) {
		n.operands = append(n.operands, p.need(typeCondition, operand()))
	}
	return p.finish(first.start, n)
}

func (p *parser) not() *node {
	start := p.token.start
	if !p.accept("NOT") {
		return p.predicate()
	}
	return p.finish(start, negation(p.need(typeCondition, p.nested(start, p.not))))
}

func (p *parser) sum() *node     { return p.arithmetic("+", "-", p.product) }
func (p *parser) product() *node { return p.arithmetic("*", "/", p.unary) }

func (p *parser) arithmetic(one, other string, operand func() *node) *node {
	first := operand()
	if !p.at(one) && !p.at(other) {
		return first
	}
	n := &node{op: opArithmetic, operands: []*node{p.need(typeNumber, first)}}
	for p.at(one) || p.at(other) {
		n.signs = append(n.signs, p.advance().text[0])
		n.operands = append(n.operands, p.need(typeNumber, operand()))
	}
	return p.finish(first.start, n)
}

func (p *parser) unary() *node {
	if !p.at("+") && !p.at("-") {
		return p.primary()
	}
	sign := p.advance()
	if p.token.kind == tokenNumber {
		return p.finish(sign.start, constant(p.number(sign.text == "-")))
	}
	// A sign is a factor, also in what it does to text, to -0.0 and to the least int64.
	factor := exact(1)
	if sign.text == "-" {
		factor = exact(-1)
	}
	operand := p.need(typeNumber, p.nested(sign.start, p.unary))
	return p.finish(sign.start, &node{op: opArithmetic, operands: []*node{constant(factor), operand}, signs: []byte{'*'}})
}

func (p *parser) primary() *node {
	start, n := p.token.start, constant(value{})
	switch {
	case p.token.kind == tokenIdentifier:
		n = p.identifier()
	case p.token.kind == tokenNumber:
		n.constant = p.number(false)
	case p.token.kind == tokenString:
		n.constant = value{kind: kindString, text: p.advance().text}
	case p.at("TRUE") || p.at("FALSE"):
		n.constant = truthOf(p.advance().text == "TRUE").value()
	case p.at("NULL"):
		p.fail(start, "NULL is not a value: write IS NULL or IS NOT NULL")
	case p.accept("("):
		n = p.nested(start, p.or)
		p.expect(")")
	default:
		p.expected("a value")
	}
	return p.finish(start, n)
}

func (p *parser) number(negative bool) value {
	v, err := parseLiteral(p.token.text, negative)
	if err != nil {
		p.fail(p.token.start, "%s %v", quote(p.token.text), err)
	}
	p.advance()
	return v
}

func (p *parser) identifier() *node {
	name := p.token.text
	n := &node{op: opField}
	if rest, isField := strings.CutPrefix(name, bodyPrefix); isField {
		var err error
		if n.path, err = parsePath(rest); err != nil {
			p.fail(p.token.start, "%s %v", quote(name), err)
		}
	} else if name == "" {
		p.fail(p.token.start, "a name cannot be empty; a string takes single quotes")
	} else {
		n.op, n.header = opHeader, newHeader(name)
	}
	p.advance()
	return n
}
