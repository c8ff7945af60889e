package selector

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// term is a random expression with its result, which the rules below work out as it is built.
// The result is nil, a bool, an int64, a float64, a string literal or a headerText.
type term struct {
	text   string
	result any
}

type headerText string

var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

func naiveNumber(v any) any {
	switch v := v.(type) {
	case int64, float64:
		return v
	case headerText:
		if n, err := strconv.ParseInt(string(v), 10, 64); err == nil {
			return n
		}
		if f, _ := strconv.ParseFloat(string(v), 64); decimal.MatchString(string(v)) {
			return f
		}
	}
	return nil
}

func naiveBool(v any) any {
	switch v := v.(type) {
	case bool:
		return v
	case headerText:
		return map[string]any{"true": true, "false": false}[strings.ToLower(string(v))]
	}
	return nil
}

func naiveApply[T int64 | float64](op string, a, b T) any {
	if op == "/" {
		if _, isExact := any(b).(int64); isExact && b == 0 {
			return nil
		}
		return a / b
	}
	return map[string]any{"+": a + b, "-": a - b, "*": a * b, "=": a == b, "<>": a != b, "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b}[op]
}

func naiveNumeric(op string, a, b any) any {
	a, b = naiveNumber(a), naiveNumber(b)
	x, xExact := a.(int64)
	y, yExact := b.(int64)
	switch {
	case a == nil || b == nil:
		return nil
	case xExact && yExact:
		return naiveApply(op, x, y)
	case xExact:
		a = float64(x)
	case yExact:
		b = float64(y)
	}
	return naiveApply(op, a.(float64), b.(float64))
}

// naiveEquality converts a header to the type of the other side, and then compares like with like.
func naiveEquality(op string, a, b any) any {
	convert := func(v, other any) any {
		if text, isHeader := v.(headerText); isHeader {
			switch other.(type) {
			case bool:
				return naiveBool(v)
			case int64, float64:
				return naiveNumber(v)
			}
			return string(text)
		}
		return v
	}
	switch a, b = convert(a, b), convert(b, a); {
	case a == nil || b == nil:
		return nil
	case naiveNumber(a) != nil && naiveNumber(b) != nil:
		return naiveNumeric(op, a, b)
	case fmt.Sprintf("%T", a) != fmt.Sprintf("%T", b):
		return false
	}
	return (a == b) == (op == "=")
}

// naiveJunction is OR if true decides it, and AND if false does.
func naiveJunction(decisive bool, a, b any) any {
	switch {
	case a == decisive || b == decisive:
		return decisive
	case a == nil || b == nil:
		return nil
	}
	return !decisive
}

func naiveNot(v any) any { return map[any]any{true: false, false: true}[v] }

type generator struct {
	t       *rapid.T
	headers []term
}

func pick[T any](g generator, choices ...T) T { return rapid.SampledFrom(choices).Draw(g.t, "choice") }

func (g generator) number(depth int) term {
	switch pick(g, 0, 1, 2, 3) * min(depth, 1) {
	case 1, 2:
		op, a, b := pick(g, "+", "-", "*", "/"), g.number(depth-1), g.number(depth-1)
		return term{"(" + a.text + op + b.text + ")", naiveNumeric(op, a.result, b.result)}
	case 3:
		a := g.number(depth - 1)
		return term{"-(" + a.text + ")", naiveNumeric("*", a.result, int64(-1))}
	}
	return pick(g, pick(g, g.headers...), term{"7", int64(7)}, term{"0", int64(0)}, term{"-2", int64(-2)}, term{"2.5", 2.5},
		term{"0.", 0.0}, term{"0x7fffffffffffffff", int64(1<<63 - 1)})
}

func (g generator) anything(depth int) term {
	switch pick(g, 0, 1, 2, 3) {
	case 0:
		return pick(g, g.headers...)
	case 1:
		return g.number(depth)
	case 2:
		return g.condition(depth)
	}
	return g.literal()
}

func (g generator) literal() term {
	return pick(g, term{"'7'", "7"}, term{"'x'", "x"}, term{"'true'", "true"}, term{"7", int64(7)}, term{"2.5", 2.5})
}

func (g generator) condition(depth int) term {
	if depth == 0 {
		h := pick(g, g.headers...)
		return pick(g, term{h.text, h.result}, term{"TRUE", true}, term{"FALSE", false})
	}
	depth--
	var result any
	var words []string
	switch op := pick(g, "=", "<>", "<", "<=", ">", ">=", "AND", "OR", "NOT", "BETWEEN", "NOT BETWEEN", "IN", "IS NULL"); op {
	case "=", "<>":
		a, b := g.anything(depth), g.anything(depth)
		words, result = []string{a.text, op, b.text}, naiveEquality(op, a.result, b.result)
	case "AND", "OR":
		a, b := g.condition(depth), g.condition(depth)
		words, result = []string{a.text, op, b.text}, naiveJunction(op == "OR", naiveBool(a.result), naiveBool(b.result))
	case "NOT":
		a := g.condition(depth)
		words, result = []string{op, a.text}, naiveNot(naiveBool(a.result))
	case "BETWEEN", "NOT BETWEEN":
		a, low, high := g.number(depth), g.number(depth), g.number(depth)
		words = []string{a.text, op, low.text, "AND", high.text}
		result = naiveJunction(false, naiveNumeric(">=", a.result, low.result), naiveNumeric("<=", a.result, high.result))
		if op != "BETWEEN" {
			result = naiveJunction(true, naiveNumeric("<", a.result, low.result), naiveNumeric(">", a.result, high.result))
		}
	case "IN":
		a, x, y := g.anything(depth), g.literal(), g.literal()
		words = []string{a.text, "IN (", x.text, ",", y.text, ")"}
		result = naiveJunction(true, naiveEquality("=", a.result, x.result), naiveEquality("=", a.result, y.result))
	case "IS NULL":
		a := g.anything(depth)
		words, result = []string{a.text, op}, a.result == nil
	default:
		a, b := g.number(depth), g.number(depth)
		words, result = []string{a.text, op, b.text}, naiveNumeric(op, a.result, b.result)
	}
	return term{"(" + strings.Join(words, " ") + ")", result}
}

func TestMatchesAgreesWithANaiveEvaluator(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := generator{t: t}
		var pairs []string
		for _, name := range []string{"a", "b", "c"} {
			text := pick(g, "7", "007", "2.5", "-2", "0", "true", "FALSE", "x", "", "NaN", "7e0", "-9223372036854775808")
			pairs, g.headers = append(pairs, name, text), append(g.headers, term{name, headerText(text)})
		}
		g.headers = append(g.headers, term{"absent", nil})
		for depth := 1; depth <= 4; depth++ {
			c := g.condition(depth)
			want := map[any]truth{true: yes, false: no, nil: unknown}[c.result]
			if got := verdict(t, c.text, newSubject("", pairs...)); got != want {
				t.Fatalf("with %q, %s is %v, want %v", pairs, c.text, got, want)
			}
		}
	})
}
