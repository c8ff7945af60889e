package schema

import (
	"errors"
	"io"
	"regexp"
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
}{
	{regexp.MustCompile(`^[ -]*\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`^[ -]*\x{A0}`), "indent with plain spaces, not no-break spaces"},
	{regexp.MustCompile(`:\s+[^"'\s,]*\$\{`), quoteReference},
	{regexp.MustCompile(`\{.*:\s+#`), quoteHash},
	{regexp.MustCompile(`:\s+\[[^\]]*\]:`), `quote an IPv6 address, as in "[::1]:1883"`},
	{regexp.MustCompile(`"[A-Za-z]:\\|"\.*\\`), `put a path with backslashes in single quotes, as in 'C:\data'`},
	{regexp.MustCompile(`:\s+(?:[@%:` + "`" + `]|\*\W|\*$)`), "quote a value that starts with punctuation"},
	{regexp.MustCompile(`^[\s-]*\w+(?:\s*=|:\S)`), "write key: value, with a colon and a space"},
}

var parserPrefix = regexp.MustCompile(`^yaml: (?:line \d+: )?`)

func explainSyntaxError(err error, line string) error {
	hint := "check the indentation, quotes and brackets"
	for _, h := range syntaxHints {
		if h.pattern.MatchString(line) {
			hint = h.hint
			break
		}
	}
	return errors.New("not valid YAML (" + parserPrefix.ReplaceAllString(err.Error(), "") + "); " + hint)
}
