package selector

type operator uint8

const (
	opConstant operator = iota
	opHeader
	opField
	opArithmetic

	// The rest are conditions.
	opOr
	opAnd
	opNot
	opEqual
	opUnequal
	opLess
	opLessOrEqual
	opGreater
	opGreaterOrEqual
	opBetween
	opNotBetween
	opIn
	opLike
	opIsNull
)

// node is an expression. Were it an interface, every caller's Subject would escape to the heap.
type node struct {
	op       operator
	operands []*node

	constant value   // of opConstant
	header   *header // of opHeader
	path     path    // of opField
	signs    []byte  // of opArithmetic: the one of + - * / before each operand but the first
	set      *set    // of opIn
	pattern  *pattern

	start, end int // offsets in the text, for errors
}

func constant(v value) *node { return &node{op: opConstant, constant: v} }
func negation(n *node) *node { return &node{op: opNot, operands: []*node{n}} }

// staticType is what the text alone says about an expression, in the words of an error.
type staticType string

const (
	typeOpen      staticType = "an identifier"
	typeCondition staticType = "a condition"
	typeNumber    staticType = "a number"
	typeString    staticType = "a string"
)

func (n *node) staticType() staticType {
	switch {
	case n.op == opHeader || n.op == opField:
		return typeOpen
	case n.op == opArithmetic || n.constant.isNumber():
		return typeNumber
	case n.constant.kind == kindString:
		return typeString
	}
	return typeCondition
}

// evaluate returns the node as a value, where unknown is NULL.
func (n *node) evaluate(s *Subject) value {
	switch n.op {
	case opConstant:
		return n.constant
	case opHeader:
		return n.header.read(s)
	case opField:
		return s.field(n.path)
	case opArithmetic:
		result := n.operands[0].evaluate(s)
		for i, sign := range n.signs {
			result = calculate(sign, result, n.operands[i+1].evaluate(s))
		}
		return result
	}
	return n.test(s).value()
}

// test returns the node as a condition.
func (n *node) test(s *Subject) truth {
	switch n.op {
	case opConstant, opHeader, opField, opArithmetic:
		return n.evaluate(s).truth()
	case opOr:
		result := no
		for i := 0; i < len(n.operands) && result != yes; i++ {
			result = result.or(n.operands[i].test(s))
		}
		return result
	case opAnd:
		result := yes
		for i := 0; i < len(n.operands) && result != no; i++ {
			result = result.and(n.operands[i].test(s))
		}
		return result
	case opNot:
		return n.operands[0].test(s).not()
	}
	left := n.operands[0].evaluate(s)
	switch n.op {
	case opIsNull:
		return truthOf(left.kind == kindNull)
	case opIn:
		return n.set.holds(left)
	case opLike:
		return n.pattern.test(left)
	case opBetween:
		return compare(opGreaterOrEqual, left, n.operands[1].evaluate(s)).and(compare(opLessOrEqual, left, n.operands[2].evaluate(s)))
	case opNotBetween:
		// JMS 3.8.1.1 spells it out like this, which for unlike types is not the negation of BETWEEN.
		return compare(opLess, left, n.operands[1].evaluate(s)).or(compare(opGreater, left, n.operands[2].evaluate(s)))
	}
	return compare(n.op, left, n.operands[1].evaluate(s))
}
