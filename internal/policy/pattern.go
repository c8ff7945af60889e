package policy

import "strings"

// globMatches knows only *, which is any text. It never backtracks.
func globMatches(pattern, text string) bool {
	piece, pattern, more := strings.Cut(pattern, "*")
	if !more {
		return piece == text
	}
	text, found := strings.CutPrefix(text, piece)
	for found {
		if piece, pattern, more = strings.Cut(pattern, "*"); !more {
			return strings.HasSuffix(text, piece)
		}
		_, text, found = strings.Cut(text, piece)
	}
	return false
}
