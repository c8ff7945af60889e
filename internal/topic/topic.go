// Package topic holds the grammar of topic names and filters, which is MQTT's on every protocol.
package topic

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// MaxLevels is the most levels that a name or filter may have.
	MaxLevels = 32
	// MaxBytes is the longest name or filter, which is the most that MQTT can carry.
	MaxBytes = 65535
)

// ErrWildcard is the error for a name that holds a wildcard.
var ErrWildcard = errors.New("a topic name cannot hold the wildcards + and #")

// variables are kept out of names so that no client can publish a policy's pattern literally.
var variables = []string{"${UserID}", "${GroupID}", "${ClientID}", "${CommonName}"}

// CheckName reports why a message cannot be published to name.
func CheckName(name string) error {
	if HasWildcard(name) {
		return ErrWildcard
	}
	return checkText(name)
}

// CheckFilter reports why filter cannot be subscribed to.
func CheckFilter(filter string) error {
	if err := checkText(filter); err != nil {
		return err
	}
	for rest, more := filter, true; more; {
		var level string
		level, rest, more = strings.Cut(rest, "/")
		switch {
		case level == "#" && more:
			return errors.New("the wildcard # must be the last level") // MQTT-4.7.1-1
		case len(level) > 1 && HasWildcard(level):
			return errors.New("the wildcards + and # must each fill a whole level") // MQTT-4.7.1-2
		}
	}
	return nil
}

func checkText(s string) error {
	switch {
	case s == "":
		return errors.New("a topic cannot be empty") // MQTT-4.7.3-1
	case len(s) > MaxBytes:
		return fmt.Errorf("a topic has at most %d bytes", MaxBytes)
	case !utf8.ValidString(s) || strings.IndexByte(s, 0) >= 0:
		return errors.New("a topic must be UTF-8 without NUL") // MQTT-4.7.3-2
	case strings.Count(s, "/") >= MaxLevels:
		return fmt.Errorf("a topic has at most %d levels", MaxLevels)
	}
	if strings.Contains(s, "${") {
		for _, variable := range variables {
			if strings.Contains(s, variable) {
				return fmt.Errorf("a topic cannot contain %s", variable)
			}
		}
	}
	return nil
}

// HasWildcard reports whether s holds + or #.
func HasWildcard(s string) bool {
	return strings.IndexByte(s, '+') >= 0 || strings.IndexByte(s, '#') >= 0
}

// Matches reports whether a valid filter matches a name.
func Matches(filter, name string) bool {
	if strings.HasPrefix(name, "$") && (filter[0] == '+' || filter[0] == '#') {
		return false // MQTT-4.7.2-1
	}
	more := true
	for want := range strings.SplitSeq(filter, "/") {
		if want == "#" || !more {
			return want == "#"
		}
		var level string
		if level, name, more = strings.Cut(name, "/"); want != "+" && want != level {
			return false
		}
	}
	return !more
}

// SwapDots exchanges dots and slashes, for a broker that writes levels with dots. It is its own inverse,
// so no two names collide.
func SwapDots(name string) string {
	swapped := []byte(name)
	for i, b := range swapped {
		if b == '.' || b == '/' {
			swapped[i] = '.' + '/' - b
		}
	}
	return string(swapped)
}
