package schema

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// expand replaces each ${env:NAME} and ${file:PATH} in text, and $${ with ${. What it brings in is
// not expanded again, since a secret may hold anything. Where there are variables they are kept, and
// nothing is a literal ${, which could not be told from one later.
func (l *Loader) expand(text string, variables []string) (string, error) {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		out.WriteString(before)
		switch {
		case out.Len() > MaxFileBytes:
			return "", fmt.Errorf("expands to more than %s", formatSize(MaxFileBytes))
		case !found:
			return out.String(), nil
		case strings.HasSuffix(before, "$") && variables == nil:
			out.WriteByte('{')
			text = after
			continue
		}
		reference, rest, closed := strings.Cut(after, "}")
		if !closed {
			return "", errors.New("has a ${ without its }")
		}
		value, err := l.dereference(reference, variables)
		if err != nil {
			return "", err
		}
		out.WriteString(value)
		text = rest
	}
}

func (l *Loader) dereference(reference string, variables []string) (string, error) {
	switch scheme, name, _ := strings.Cut(reference, ":"); {
	case scheme == "env" && name != "":
		value, ok := l.environ[name]
		if !ok {
			return "", fmt.Errorf("needs the environment variable %s, which is not set", printable(name))
		}
		return value, nil
	case scheme == "file" && name != "":
		l.report.files = append(l.report.files, name)
		// A pipe or a device could block a reload for ever, and would not give its value twice.
		if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
			return "", fmt.Errorf("needs %s, which is not a regular file", printable(name))
		}
		data, err := readFile(name)
		if err != nil {
			return "", fmt.Errorf("needs the file %s, which %w", printable(name), err)
		}
		return strings.TrimRight(decodeText(data), "\n"), nil
	case slices.Contains(variables, reference):
		return "${" + reference + "}", nil
	case variables != nil:
		if near := nearest(reference, variables); near != "" {
			return "", fmt.Errorf("has an unknown variable; did you mean ${%s}?", near)
		}
		return "", fmt.Errorf("has an unknown variable; the variables are ${%s}", strings.Join(variables, "}, ${"))
	default:
		// Taken literally, "${HOME}/data" would quietly make a directory of that name.
		return "", errors.New(`has an unknown reference; write "${env:NAME}" or "${file:PATH}", or $${ for a literal ${`)
	}
}
