package selector

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// Java's numeric literals (JLS 3.10.1 and 3.10.2), in lower case.
const (
	decimalDigits = `[0-9]([0-9_]*[0-9])?`
	hexDigits     = `[0-9a-f]([0-9a-f_]*[0-9a-f])?`
	exponent      = `[+-]?` + decimalDigits
)

var (
	exactLiteral       = regexp.MustCompile(`^(` + decimalDigits + `|0x` + hexDigits + `|0b[01]([01_]*[01])?)l?$`)
	approximateLiteral = regexp.MustCompile(`^(` +
		`(` + decimalDigits + `(\.(` + decimalDigits + `)?)?|\.` + decimalDigits + `)(e` + exponent + `)?|` +
		`0x(` + hexDigits + `(\.(` + hexDigits + `)?)?|\.` + hexDigits + `)p` + exponent + `)[fd]?$`)

	errNotNumber  = errors.New("is not a number")
	errNotOctal   = errors.New("starts with 0, so it is octal and cannot hold 8 or 9")
	errOutOfRange = errors.New("is out of range")
)

// parseLiteral reads a number in a selector. It needs the sign, as the least int64 has no positive twin.
func parseLiteral(text string, negative bool) (value, error) {
	text = strings.ToLower(text)
	plain, sign := strings.ReplaceAll(text, "_", ""), ""
	if negative {
		sign = "-"
	}
	switch {
	case exactLiteral.MatchString(text):
		return parseExactLiteral(sign, strings.TrimSuffix(plain, "l"))
	case approximateLiteral.MatchString(text):
		// Rounding 1.1f to 32 bits would make it differ from the header 1.1 that a Java float becomes.
		f, err := strconv.ParseFloat(sign+strings.TrimRight(plain, "fd"), 64)
		if err != nil {
			return value{}, errOutOfRange
		}
		return approximate(f), nil
	}
	return value{}, errNotNumber
}

func parseExactLiteral(sign, digits string) (value, error) {
	if digits[0] != '0' {
		n, err := strconv.ParseInt(sign+digits, 10, 64)
		if err != nil {
			return value{}, errOutOfRange
		}
		return exact(n), nil
	}
	// In the other bases Java lets a literal fill all 64 bits.
	bits, err := strconv.ParseUint(digits, 0, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return value{}, errNotOctal
	case err != nil:
		return value{}, errOutOfRange
	case sign != "":
		bits = -bits
	}
	return exact(int64(bits)), nil
}
