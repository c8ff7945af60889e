package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxNameBytes bounds the work of comparing names, and how much of a value a message repeats.
const maxNameBytes = 80

// DidYouMean returns the end of a message that offers the name nearest to word, if one is near.
func DidYouMean(word string, names []string) string {
	if name := nearest(word, names); name != "" {
		return fmt.Sprintf("; did you mean %s?", printable(name))
	}
	return ""
}

// nearest returns the name that word most likely misspells or shortens, or "".
func nearest(word string, names []string) string {
	if len(word) > maxNameBytes {
		return ""
	}
	word = fold(word)
	best, bestScore := "", 0
	for _, name := range names {
		if len(name) > maxNameBytes {
			continue
		}
		folded := fold(name)
		score := levenshtein.ComputeDistance(word, folded)
		typo := score <= max(2, len(folded)/4) && score < len(folded)
		part := min(len(word), len(folded)) >= 3 && (strings.Contains(folded, word) || strings.Contains(word, folded))
		if (typo || part) && (best == "" || score < bestScore) {
			best, bestScore = name, score
		}
	}
	return best
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes maxSize, max-size and MAX_SIZE the same.
func fold(name string) string {
	return separators.Replace(strings.ToLower(name))
}

// unknownKey says what is wrong with a key that section lacks, and which of its keys was meant.
func unknownKey(root, section *Field, key string) (problem, meant string) {
	keys := section.keys()
	if outer, inner, dotted := strings.Cut(key, "."); dotted && section.Child(outer) != nil {
		return fmt.Sprintf("unknown key; write %s on its own line, indented under %s", printable(inner), outer), ""
	}
	near := nearest(key, keys)
	homes := root.homesOf(key)
	switch {
	case len(homes) > 0 && slices.Contains(keys, near):
		return fmt.Sprintf("unknown key here; did you mean %s? This one belongs %s", near, list(homes, "or")), ""
	case len(homes) > 0:
		return "unknown key here; it belongs " + list(homes, "or"), ""
	case slices.Contains(keys, near):
		return fmt.Sprintf("unknown key; did you mean %s?", near), near
	default:
		return "unknown key; the keys here are " + list(keys, "and"), ""
	}
}

func (f *Field) keys() []string {
	keys := make([]string, len(f.Fields))
	for i, child := range f.Fields {
		keys[i] = child.Key
	}
	return keys
}

// homesOf names the places where key is valid, for one that was indented wrongly.
func (f *Field) homesOf(key string) []string {
	var homes []string
	switch {
	case f.Child(key) == nil:
	case f.Path == "":
		homes = append(homes, "at the top level")
	default:
		homes = append(homes, "under "+f.Path)
	}
	for _, child := range f.Fields {
		homes = append(homes, child.homesOf(key)...)
	}
	return homes
}

func list(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
