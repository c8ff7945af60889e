package selector

// compare applies one of the six comparisons. Text that fails to convert gives unknown, not false,
// so that NOT cannot turn a garbled header into a match.
func compare(op operator, a, b value) truth {
	ordering := op != opEqual && op != opUnequal
	switch {
	case a.isOpaque() || b.isOpaque():
		return unknown
	case !ordering && a.isText() && b.isText():
		return truthOf((a.text == b.text) == (op == opEqual))
	case ordering || a.isNumber() || b.isNumber():
		x, y := a.number(), b.number()
		if x.isNumber() && y.isNumber() {
			return truthOf(compareNumbers(op, x, y))
		}
		if a.kind == kindText && !x.isNumber() || b.kind == kindText && !y.isNumber() {
			return unknown
		}
	case a.kind != kindString && b.kind != kindString:
		x, y := a.truth(), b.truth()
		if x == unknown || y == unknown {
			return unknown
		}
		return truthOf((x == y) == (op == opEqual))
	}
	return no // JMS 3.8.1.1: a comparison of unlike types is false, even by <>
}

func compareNumbers(op operator, a, b value) bool {
	switch {
	case a.kind == kindExact && b.kind == kindExact:
		return relate(op, a.integer, b.integer)
	case a.kind == kindApproximate || b.kind == kindApproximate:
		return relate(op, a.promoted(), b.promoted())
	}
	side := a.side()
	if side != b.side() {
		return relate(op, side, b.side())
	}
	return relate(op, side*compareMagnitudes(a.text, b.text), 0)
}

// side says whether a whole number is below the range of int64, in it or above it: -1, 0 or 1.
func (v value) side() int {
	switch {
	case v.kind == kindExact:
		return 0
	case v.float < 0:
		return -1
	}
	return 1
}

func relate[T int | int64 | float64](op operator, a, b T) bool {
	switch op {
	case opEqual:
		return a == b
	case opUnequal:
		return a != b
	case opLess:
		return a < b
	case opLessOrEqual:
		return a <= b
	case opGreater:
		return a > b
	}
	return a >= b
}

// set is the list after IN.
type set struct {
	texts   map[string]bool
	numbers []value
}

// holds is the OR of = with each member.
func (s *set) holds(v value) truth {
	switch {
	case v.isOpaque():
		return unknown
	case v.isText() && s.texts[v.text]:
		return yes
	case len(s.numbers) == 0:
		return no
	case v.kind == kindText:
		v = v.number()
	}
	for _, member := range s.numbers {
		if result := compare(opEqual, v, member); result != no {
			return result
		}
	}
	return no
}
