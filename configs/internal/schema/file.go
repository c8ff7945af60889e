package schema

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxFileBytes is the size of the largest file that is read.
const MaxFileBytes = 4 << 20

// readFile returns errors that do not repeat the path.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return nil, fileError(err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, errors.New("is a directory, not a file")
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return nil, fileError(err)
	}
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("is larger than %s", formatSize(MaxFileBytes))
	}
	return data, nil
}

func fileError(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot be read: %w", err)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText returns a file's bytes as UTF-8 with plain line ends and no byte-order mark.
func decodeText(data []byte) string {
	if order := utf16Order(data); order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	return lineEnds.Replace(strings.TrimLeft(string(data), "\uFEFF"))
}

// utf16Order recognises UTF-16 by its mark or by an ASCII first character (YAML 1.2, section 5.2).
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2 || len(data)%2 != 0:
		return nil
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || data[1] == 0:
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}) || data[0] == 0:
		return binary.BigEndian
	default:
		return nil
	}
}

// checkCharacters finds what the YAML parser would refuse without saying where.
func checkCharacters(lines []string) (line int, err error) {
	for i, text := range lines {
		if !utf8.ValidString(text) {
			return i + 1, errors.New("this line is not UTF-8; save the file as UTF-8")
		}
		for _, r := range text {
			if unicode.IsControl(r) && r != '\t' {
				return i + 1, fmt.Errorf("this line holds the control character %U; the file must be text in UTF-8 or UTF-16", r)
			}
		}
	}
	return 0, nil
}
