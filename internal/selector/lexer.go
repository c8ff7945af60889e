package selector

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// whitespace is Java's.
const whitespace = " \t\f\r\n"

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenIdentifier
	tokenString
	tokenNumber
	// tokenFixed is an operator, a bracket, a comma or a keyword.
	tokenFixed
)

type token struct {
	kind       tokenKind
	text       string // without its quotes; a keyword is in capitals
	start, end int    // offsets in bytes
}

// lexer remembers the first fault and from then on is at the end, so it is checked only once.
type lexer struct {
	text   string
	offset int
	token  token
	// previousEnd is where the token before this one ended.
	previousEnd int
	err         error
}

var (
	keywords = []string{"AND", "OR", "NOT", "BETWEEN", "IN", "LIKE", "ESCAPE", "IS", "NULL", "TRUE", "FALSE"}
	symbols  = []string{"<>", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "(", ")", ","}
	// slips are other languages' operators, each with ours.
	slips = [][2]string{{"!=", "<>"}, {"==", "="}, {"&&", "AND"}, {"||", "OR"}, {"!", "NOT"}, {"=>", ">="}, {"=<", "<="}}
)

func (l *lexer) fail(offset int, format string, args ...any) {
	if l.err == nil {
		position := utf8.RuneCountInString(l.text[:offset]) + 1
		l.err = fmt.Errorf("selector: at position %d: %s", position, fmt.Sprintf(format, args...))
	}
	l.offset = len(l.text)
	l.token = token{start: l.offset, end: l.offset}
}

// quote keeps a user's text short and printable, as it goes into logs and reason strings.
func quote(text string) string {
	const maxCharacters = 40
	if utf8.RuneCountInString(text) > maxCharacters {
		return fmt.Sprintf("%.*q...", maxCharacters, text)
	}
	return strconv.Quote(text)
}

// advance moves on to the next token and returns the one that it leaves.
func (l *lexer) advance() token {
	left := l.token
	l.previousEnd = left.end
	rest := strings.TrimLeft(l.text[l.offset:], whitespace)
	l.offset = len(l.text) - len(rest)
	if kind, text, size := l.scan(rest); l.err == nil {
		l.token = token{kind: kind, text: text, start: l.offset, end: l.offset + size}
		l.offset += size
	}
	return left
}

func (l *lexer) scan(rest string) (kind tokenKind, text string, size int) {
	first, firstSize := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return tokenEnd, "", 0
	case first == '\'':
		text, size = l.scanQuoted(rest, "string")
		return tokenString, text, size
	case first == '"':
		text, size = l.scanQuoted(rest, "name")
		return tokenIdentifier, text, size
	case isDigit(rest[0]) || first == '.' && len(rest) > 1 && isDigit(rest[1]):
		size = numberSize(rest)
		return tokenNumber, rest[:size], size
	case startsIdentifier(first):
		return l.scanWord(rest)
	}
	for _, slip := range slips {
		if strings.HasPrefix(rest, slip[0]) {
			l.fail(l.offset, "%q is not an operator: write %s", slip[0], slip[1])
			return tokenEnd, "", 0
		}
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(rest, symbol) {
			return tokenFixed, symbol, len(symbol)
		}
	}
	l.fail(l.offset, "unexpected character %s", quote(rest[:firstSize]))
	return tokenEnd, "", 0
}

// scanQuoted reads up to the closing quote. A quote that is doubled stands for itself.
func (l *lexer) scanQuoted(rest, what string) (text string, size int) {
	mark := rest[:1]
	for i := 1; i < len(rest); {
		r, width := utf8.DecodeRuneInString(rest[i:])
		switch {
		case r == utf8.RuneError && width == 1:
			l.fail(l.offset+i, "the %s is not valid UTF-8", what)
			return "", 0
		case rest[i] != mark[0]:
			i += width
		case strings.HasPrefix(rest[i+1:], mark):
			i += 2
		default:
			return strings.ReplaceAll(rest[1:i], mark+mark, mark), i + 1
		}
	}
	l.fail(l.offset, "the %s that starts here has no closing %s", what, mark)
	return "", 0
}

func (l *lexer) scanWord(rest string) (kind tokenKind, text string, size int) {
	text = rest[:len(rest)-len(strings.TrimLeftFunc(rest, continuesWord))]
	if strings.HasSuffix(text, ".") || strings.Contains(text, "..") {
		l.fail(l.offset, `%s lacks a name after a dot; for other characters quote it whole, as in "body.a-b"`, quote(text))
	}
	for _, keyword := range keywords {
		// Equal lengths keep out the letters beyond ASCII that fold to K and S.
		if len(text) == len(keyword) && strings.EqualFold(text, keyword) {
			return tokenFixed, keyword, len(text)
		}
	}
	return tokenIdentifier, text, len(text)
}

// numberSize takes in adjoining letters too, so that 12ab is one bad number and not two tokens.
func numberSize(rest string) int {
	exponents := "eE"
	if strings.HasPrefix(rest, "0x") || strings.HasPrefix(rest, "0X") {
		exponents = "pP"
	}
	for i, r := range rest {
		signsExponent := (r == '+' || r == '-') && strings.IndexByte(exponents, rest[i-1]) >= 0
		if !continuesWord(r) && !signsExponent {
			return i
		}
	}
	return len(rest)
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// startsIdentifier is Java's Character.isJavaIdentifierStart.
func startsIdentifier(r rune) bool {
	return unicode.IsLetter(r) || unicode.In(r, unicode.Nl, unicode.Sc, unicode.Pc)
}

// continuesWord is Java's Character.isJavaIdentifierPart, with the dot and without control characters.
func continuesWord(r rune) bool {
	return r == '.' || startsIdentifier(r) || unicode.In(r, unicode.Nd, unicode.Mc, unicode.Mn, unicode.Cf)
}
