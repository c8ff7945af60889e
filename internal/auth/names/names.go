// Package names says what a user or a group may be called, whichever source names it.
package names

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxBytes bounds a name.
const maxBytes = 1024

// Check says what is wrong with the name of a user or group, in words that read on from it.
func Check(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case len(name) > maxBytes:
		return fmt.Errorf("is longer than %d bytes", maxBytes)
	case !utf8.ValidString(name):
		return errors.New("is not UTF-8")
	case strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("holds a control character")
	}
	return nil
}
