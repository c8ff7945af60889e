package selector

import (
	"strings"
	"unicode/utf8"
)

// These stand where a character would, and equal none.
const (
	noEscape rune = -1 - iota
	anyCharacter
	invalidByte
)

// pattern is a LIKE pattern, cut at each %. Every piece has a fixed number of characters, so the
// leftmost place for it is always the best and a match never goes back.
type pattern struct {
	head, tail []rune
	middle     []*needle
	hasPercent bool
}

// compilePattern fails if the escape character comes before anything but a wildcard or itself.
func compilePattern(text string, escape rune) (compiled *pattern, ok bool) {
	p, escaped := new(pattern), false
	var piece []rune
	for _, r := range text {
		switch {
		case escaped && r != '%' && r != '_' && r != escape:
			return nil, false
		case escaped:
			piece, escaped = append(piece, r), false
		case r == escape:
			escaped = true
		case r == '_':
			piece = append(piece, anyCharacter)
		case r != '%':
			piece = append(piece, r)
		case !p.hasPercent:
			p.head, p.hasPercent, piece = piece, true, nil
		case len(piece) > 0:
			p.middle, piece = append(p.middle, newNeedle(piece)), nil
		}
	}
	if p.hasPercent {
		p.tail = piece
	} else {
		p.head = piece
	}
	return p, !escaped
}

func (p *pattern) test(v value) truth {
	if v.isOpaque() {
		return unknown
	}
	return truthOf(v.isText() && p.matches(v.text))
}

func (p *pattern) matches(text string) bool {
	for _, wanted := range p.head {
		r, size := character(utf8.DecodeRuneInString(text))
		if size == 0 || wanted != r && wanted != anyCharacter {
			return false
		}
		text = text[size:]
	}
	for i := len(p.tail) - 1; i >= 0; i-- {
		r, size := character(utf8.DecodeLastRuneInString(text))
		if size == 0 || p.tail[i] != r && p.tail[i] != anyCharacter {
			return false
		}
		text = text[:len(text)-size]
	}
	for _, n := range p.middle {
		var found bool
		if text, found = n.after(text); !found {
			return false
		}
	}
	return p.hasPercent || text == ""
}

// character keeps a byte that is not UTF-8 apart from a true U+FFFD.
func character(r rune, size int) (rune, int) {
	if r == utf8.RuneError && size == 1 {
		return invalidByte, size
	}
	return r, size
}

// needle is a piece between two %. One that holds _ is found by Shift-And, which reads each character
// once: bit i of its state says that the last i+1 characters read match the start of the piece.
type needle struct {
	// prefix is the piece up to its first _, and the whole of it if there is none.
	prefix string
	length int // in characters
	// wild has a bit for each _, and is nil if there is none.
	wild []uint64
	// places has the bits of each other character. Leaving out empty words keeps its size linear.
	places map[rune][]word
}

type word struct {
	index int
	bits  uint64
}

func newNeedle(piece []rune) *needle {
	literal := 0
	for literal < len(piece) && piece[literal] != anyCharacter {
		literal++
	}
	n := &needle{prefix: string(piece[:literal]), length: len(piece)}
	if literal == len(piece) {
		return n
	}
	n.wild, n.places = make([]uint64, (len(piece)+63)/64), map[rune][]word{}
	for i, r := range piece {
		index, bit := i/64, uint64(1)<<(i%64)
		switch words := n.places[r]; {
		case r == anyCharacter:
			n.wild[index] |= bit
		case len(words) > 0 && words[len(words)-1].index == index:
			words[len(words)-1].bits |= bit
		default:
			n.places[r] = append(words, word{index, bit})
		}
	}
	return n
}

// after returns what follows the first place where the needle matches.
func (n *needle) after(text string) (rest string, found bool) {
	if n.wild == nil {
		_, rest, found = strings.Cut(text, n.prefix)
		return rest, found
	}
	var buffer [16]uint64
	state := buffer[:]
	if len(n.wild) > len(buffer) {
		state = make([]uint64, len(n.wild))
	}
	last, goal := len(n.wild)-1, uint64(1)<<((n.length-1)%64)
	for live := 0; text != ""; {
		if live == 0 {
			start := strings.Index(text, n.prefix)
			if start < 0 {
				break
			}
			text = text[start:]
		}
		r, size := character(utf8.DecodeRuneInString(text))
		text = text[size:]
		// Only the word after the live ones can come alive.
		live = n.step(state[:min(live, last)+1], r)
		if state[last]&goal != 0 {
			return text, true
		}
	}
	return "", false
}

// step moves the state on by a character, and returns how many words reach to its last set bit.
func (n *needle) step(state []uint64, r rune) (live int) {
	places, carry := n.places[r], uint64(1)
	for i, bits := range state {
		allowed := n.wild[i]
		if len(places) > 0 && places[0].index == i {
			allowed, places = allowed|places[0].bits, places[1:]
		}
		state[i], carry = (bits<<1|carry)&allowed, bits>>63
		if state[i] != 0 {
			live = i + 1
		}
	}
	return live
}
