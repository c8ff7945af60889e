package schema

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseDocuments returns the root of each document that holds anything.
func parseDocuments(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, err
		case len(document.Content) > 0 && !isNull(document.Content[0]):
			roots = append(roots, document.Content[0])
		}
	}
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// findSyntaxError returns the line at which the text first fails as the whole does. The parser's
// own number is often that of the enclosing block, or one too low, or missing.
func findSyntaxError(lines []string) int {
	failure := func(count int) string {
		// The parser words an error differently when its block starts on the first line.
		if _, err := parseDocuments("\n" + strings.Join(lines[:count], "\n") + "\n"); err != nil {
			return err.Error()
		}
		return ""
	}
	whole := failure(len(lines))
	return 1 + sort.Search(len(lines)-1, func(i int) bool { return failure(i+1) == whole })
}

const (
	quoteHash      = `an unquoted # starts a comment; if it is the value, quote it: "#"`
	quoteReference = `quote a value that holds ${...}, as in "${env:NAME}"`
)

// syntaxHints name the usual causes of a syntax error, by the look of its line.
var syntaxHints = []struct {
	pattern *regexp.Regexp
	hint    string
	late    bool // the parser may stumble only on the next line
}{
	{regexp.MustCompile(`^[ -]*\t`), "indent with spaces, not tabs", false},
	{regexp.MustCompile(`^[^#"']*\x{A0}`), "replace the no-break space (U+00A0) with a plain one", true},
	{regexp.MustCompile("^\\s*```"), "remove the Markdown fence (```)", false},
	{regexp.MustCompile(`:\s+[^"'\s,]*\$\{`), quoteReference, false},
	{regexp.MustCompile(`\{[^}]*:\s+#`), quoteHash, true},
	{regexp.MustCompile(`\[(?:[^\]]*,)?\s*#`), quoteHash, true},
	{regexp.MustCompile(`:\s+\[[^\]]*\]:`), `quote an IPv6 address, as in "[::1]:1883"`, false},
	{regexp.MustCompile(`"[A-Za-z]:\\|"\.*\\`), `put a path with backslashes in single quotes, as in 'C:\data'`, false},
	{regexp.MustCompile(`:\s+(?:[@%:\x60]|\*\W|\*$)`), "quote a value that starts with punctuation", false},
	{regexp.MustCompile(`^[\s-]*\w+(?:\s*=|:\S)`), "write key: value, with a colon and a space", true},
}

var (
	parserPrefix = regexp.MustCompile(`^yaml: (?:line \d+: )?`)
	idleLine     = regexp.MustCompile(`^\s*(?:#|$)`)
)

// explainSyntaxError returns the line to blame for the parser's error, and what to do there.
func explainSyntaxError(lines []string, err error, secretKeys []string) (int, error) {
	line := findSyntaxError(lines)
	cause := parserPrefix.ReplaceAllString(err.Error(), "")
	previous := line - 1
	for previous > 0 && idleLine.MatchString(lines[previous-1]) {
		previous--
	}
	// The parser names an unknown anchor, and a secret that starts with * is one. Its key may be on the line before.
	nearby := strings.Join(lines[max(previous-1, 0):line], "\n")
	if strings.HasPrefix(cause, "unknown anchor") && slices.ContainsFunc(secretKeys, func(key string) bool { return strings.Contains(nearby, key) }) {
		return line, errors.New("not valid YAML (unknown anchor); quote a value that starts with *")
	}
	explain := func(hint string) error { return errors.New("not valid YAML (" + cause + "); " + hint) }
	for _, h := range syntaxHints {
		if h.pattern.MatchString(lines[line-1]) {
			return line, explain(h.hint)
		}
	}
	for _, h := range syntaxHints {
		if h.late && previous > 0 && h.pattern.MatchString(lines[previous-1]) {
			return previous, explain(h.hint)
		}
	}
	return line, explain("check the indentation, quotes and brackets")
}
