package password

import (
	"errors"
	"fmt"
	"strings"

	"pontoon/internal/auth/names"
)

const (
	// MaxFileBytes bounds a users file.
	MaxFileBytes = 256 << 20

	maxProblems   = 20
	byteOrderMark = "\uFEFF"
)

// Entry is one user's line of a file.
type Entry struct {
	User string
	Hash Hash
	Line int
}

// ParseFile reads lines of "user:hash". Each problem starts with path:line.
func ParseFile(path, text string) (entries []Entry, problems []error) {
	lines, number := map[string]int{}, 0
	for line := range strings.Lines(strings.TrimPrefix(text, byteOrderMark)) {
		number++
		if isBlank(line) {
			continue
		}
		entry, err := parseLine(line)
		if first, repeated := lines[entry.User]; err == nil && repeated {
			err = fmt.Errorf("the user %q is also on line %d", entry.User, first)
		}
		if err == nil {
			entry.Line, lines[entry.User] = number, number
			entries = append(entries, entry)
		} else if problems = append(problems, fmt.Errorf("%s:%d: %w", path, number, err)); len(problems) == maxProblems {
			break
		}
	}
	return entries, problems
}

func isBlank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// fields ignores what follows a second colon, as Apache does.
func fields(line string) (user, hash string, ok bool) {
	user, rest, ok := strings.Cut(line, ":")
	hash, _, _ = strings.Cut(rest, ":")
	return strings.TrimSpace(user), strings.TrimSpace(hash), ok
}

func parseLine(line string) (Entry, error) {
	user, text, ok := fields(line)
	if !ok {
		return Entry{}, errors.New("the line is not of the form user:hash")
	}
	if err := names.Check(user); err != nil {
		return Entry{}, fmt.Errorf("the user's name %w", err)
	}
	hash, err := Parse(text)
	if err != nil {
		return Entry{}, fmt.Errorf("the password %w", err)
	}
	return Entry{User: user, Hash: hash}, nil
}

// CheckUser says why a file could not hold a name.
func CheckUser(user string) error {
	if err := names.Check(user); err != nil {
		return fmt.Errorf("the user's name %w", err)
	}
	if strings.Contains(user, ":") || user != strings.TrimSpace(user) || user[0] == '#' || strings.HasPrefix(user, byteOrderMark) {
		return errors.New("a name in a users file cannot hold a colon, start with #, or start or end with a space")
	}
	return nil
}

// Edit returns a file's text with the user's hash set or, if hash is empty, the user removed.
// Every other line stays as it is. found says whether the user was there.
func Edit(text, user, hash string) (edited string, found bool) {
	var out strings.Builder
	text, marked := strings.CutPrefix(text, byteOrderMark)
	if marked {
		out.WriteString(byteOrderMark)
	}
	end := "\n"
	if strings.Contains(text, "\r\n") {
		end = "\r\n"
	}
	for line := range strings.Lines(text) {
		if name, _, ok := fields(line); !ok || name != user {
			out.WriteString(line)
			continue
		}
		if !found && hash != "" {
			out.WriteString(user + ":" + hash + end)
		}
		found = true
	}
	if !found && hash != "" {
		if text != "" && !strings.HasSuffix(text, "\n") {
			out.WriteString(end)
		}
		out.WriteString(user + ":" + hash + end)
	}
	return out.String(), found
}
