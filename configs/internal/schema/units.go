package schema

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// The parsers here give tooLarge on overflow, so that the range check words the message.
const tooLarge = math.MaxInt64

const day = 24 * time.Hour

// Commas are refused everywhere, since 1,500 is a different number in different countries.
var (
	intPattern      = regexp.MustCompile(`^\d+(?:_\d+)*$`)
	barePattern     = regexp.MustCompile(`^\d+(?:\.\d+)?$`)
	sizePattern     = regexp.MustCompile(`^(?i)\d+(?:_\d+)*(?:\pZ*b|(?:\.\d+)?\pZ*[kmgtpe]i?b?)?$`)
	durationPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)\pZ*(ns|us|µs|ms|s|m|h|d)\pZ*`)
)

func parseInt(word string) (int64, error) {
	if !intPattern.MatchString(word) {
		return 0, errors.New("is not a whole number; write digits only, such as 1000")
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(word, "_", ""), 10, 64)
	if err != nil {
		n = tooLarge
	}
	return n, nil
}

func parseSize(word string) (int64, error) {
	if !sizePattern.MatchString(word) {
		return 0, errors.New("is not a size; write one such as 4096, 64KiB or 1.5 GB")
	}
	n, err := humanize.ParseBytes(strings.ReplaceAll(word, "_", ""))
	if err != nil {
		n = tooLarge
	}
	return int64(min(n, tooLarge)), nil
}

// parseDuration adds days, and spaces between the parts, to time.ParseDuration.
func parseDuration(word string) (int64, error) {
	if barePattern.MatchString(word) {
		return 0, errors.New("has no unit; add ms, s, m, h or d, as in 30s")
	}
	var total int64
	for rest := word; ; {
		part := durationPattern.FindStringSubmatch(rest)
		if part == nil {
			return 0, errors.New("is not a duration; write one such as 500ms, 30s, 5m, 7d or 1d12h")
		}
		unit, scale := part[2], int64(1)
		if unit == "d" {
			unit, scale = "h", 24
		}
		if d, err := time.ParseDuration(part[1] + unit); err != nil || int64(d) > (tooLarge-total)/scale {
			total = tooLarge
		} else {
			total += int64(d) * scale
		}
		if rest = rest[len(part[0]):]; rest == "" {
			return total, nil
		}
	}
}

// formatSize is exact, since a rounded limit would be refused when the reader wrote it back.
func formatSize(n int64) string {
	for i, unit := range []string{"EiB", "PiB", "TiB", "GiB", "MiB", "KiB"} {
		if scale := int64(1) << (60 - 10*i); n > 0 && n%scale == 0 {
			return fmt.Sprintf("%d%s", n/scale, unit)
		}
	}
	return fmt.Sprintf("%d B", n)
}

func formatDuration(n int64) string {
	switch d := time.Duration(n); {
	case d > 0 && d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d > 0 && d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d > 0 && d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d%time.Second == 0:
		return fmt.Sprintf("%ds", d/time.Second)
	default:
		return d.String()
	}
}
