package selector

import (
	"cmp"
	"strconv"
	"strings"
)

// parseNumber reads a message's decimal number, or returns NULL. It checks the form itself, because
// strconv also takes NaN, Inf and hex, and allocates its errors.
func parseNumber(text string) value {
	whole, rest := cutDigits(trimSign(text))
	if whole != "" && rest == "" && fitsInt64(text) {
		n, _ := strconv.ParseInt(text, 10, 64)
		return exact(n)
	}
	isWhole, fraction := rest == "", ""
	if strings.HasPrefix(rest, ".") {
		fraction, rest = cutDigits(rest[1:])
	}
	if rest != "" && (rest[0] == 'e' || rest[0] == 'E') {
		if power, after := cutDigits(trimSign(rest[1:])); power != "" {
			rest = after
		}
	}
	if whole == "" && fraction == "" || rest != "" {
		return value{}
	}
	f, _ := strconv.ParseFloat(text, 64) // out of range it is an infinity, as in Java
	if isWhole {
		return value{kind: kindHuge, float: f, text: text}
	}
	return approximate(f)
}

func trimSign(text string) string {
	if text != "" && (text[0] == '+' || text[0] == '-') {
		return text[1:]
	}
	return text
}

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

func fitsInt64(whole string) bool {
	if whole[0] == '-' {
		return compareMagnitudes(whole, "9223372036854775808") <= 0
	}
	return compareMagnitudes(whole, "9223372036854775807") <= 0
}

// compareMagnitudes orders two whole numbers, whatever their signs.
func compareMagnitudes(a, b string) int {
	a, b = strings.TrimLeft(trimSign(a), "0"), strings.TrimLeft(trimSign(b), "0")
	if len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return strings.Compare(a, b)
}

// promoted returns a number as Java's double.
func (v value) promoted() float64 {
	if v.kind == kindExact {
		return float64(v.integer)
	}
	return v.float
}

// calculate follows Java, so exact numbers wrap around. Where Java would throw, the result is NULL.
func calculate(sign byte, a, b value) value {
	a, b = a.number(), b.number()
	switch {
	case a.kind == kindNull || b.kind == kindNull:
		return value{}
	case a.kind != kindExact || b.kind != kindExact:
		return approximate(apply(sign, a.promoted(), b.promoted()))
	case sign == '/' && b.integer == 0:
		return value{}
	}
	return exact(apply(sign, a.integer, b.integer))
}

func apply[T int64 | float64](sign byte, a, b T) T {
	switch sign {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	}
	return a / b
}
