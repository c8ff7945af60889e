package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Origin is where a value was written: a place in a file, an environment variable or a flag.
type Origin struct {
	Name         string
	Line, Column int // zero outside a file
}

func (o Origin) String() string {
	name := o.Name
	if !isPrintable(name) {
		name = strconv.Quote(name)
	}
	if o.Line == 0 {
		return name
	}
	return fmt.Sprintf("%s:%d", name, o.Line)
}

type problem struct {
	origin Origin
	err    error
}

// Report gathers problems, and remembers where each key was written so that checks across keys
// can point there. Keys have the form listeners[0].address. The zero Report is not usable.
type Report struct {
	origins map[string]Origin
	failed  map[string]bool
	// troubled has each key with a problem, and the sections around it.
	troubled map[string]bool
	problems []problem
	files    []string
}

// NewReport returns an empty Report.
func NewReport() *Report {
	return &Report{origins: map[string]Origin{}, failed: map[string]bool{}, troubled: map[string]bool{}}
}

// Fresh returns a report with the same origins and no problems, for checks that are made again.
func (r *Report) Fresh() *Report {
	return &Report{origins: r.origins, failed: map[string]bool{}, troubled: map[string]bool{}}
}

// Files returns the paths in the ${file:PATH} references that were met, whether or not they could be read.
func (r *Report) Files() []string { return r.files }

// Nearest returns where a key was written or, failing that, the section around it.
func (r *Report) Nearest(key string) (Origin, bool) {
	for ; key != ""; key = parentKey(key) {
		if origin, ok := r.origins[key]; ok {
			return origin, true
		}
	}
	return Origin{}, false
}

func parentKey(key string) string { return key[:max(0, strings.LastIndexAny(key, ".["))] }

// Add records a problem. The key may be empty.
func (r *Report) Add(origin Origin, key string, err error) {
	for around := key; around != ""; around = parentKey(around) {
		r.troubled[around] = true
	}
	if key != "" {
		err = fmt.Errorf("%s: %w", key, err)
	}
	r.problems = append(r.problems, problem{origin, fmt.Errorf("%s: %w", origin, err)})
}

// reject records a problem that leaves a key without the value that was meant.
func (r *Report) reject(origin Origin, key string, err error) {
	r.failed[key] = true
	r.Add(origin, key, err)
}

// Failed reports whether any of the keys, or a section around one, was rejected. A check that
// depends on such a key would only add noise.
func (r *Report) Failed(keys ...string) bool {
	for _, key := range keys {
		for ; key != ""; key = parentKey(key) {
			if r.failed[key] {
				return true
			}
		}
	}
	return false
}

// HasProblemAt is like Failed, but also counts any problem of a key or of those within it.
func (r *Report) HasProblemAt(key string) bool { return r.troubled[key] || r.Failed(key) }

// Origin returns where the first of the keys that was written was written.
func (r *Report) Origin(keys ...string) (Origin, bool) {
	for _, key := range keys {
		if origin, ok := r.origins[key]; ok {
			return origin, true
		}
	}
	return Origin{}, false
}

// Err returns the problems, one to a line, or nil. Those of the file come first, in its order.
func (r *Report) Err() error {
	slices.SortStableFunc(r.problems, func(a, b problem) int {
		x, y := a.origin, b.origin
		if x.Line == 0 || y.Line == 0 {
			return cmp.Or(cmp.Compare(y.Line, x.Line), cmp.Compare(x.Name, y.Name))
		}
		return cmp.Or(cmp.Compare(x.Line, y.Line), cmp.Compare(x.Column, y.Column))
	})
	errs := make([]error, len(r.problems))
	for i, p := range r.problems {
		errs[i] = p.err
	}
	return errors.Join(errs...)
}

// Quote returns text as a message shows it: on one line, and not too long.
func Quote(text string) string {
	if len(text) > maxNameBytes {
		return strconv.Quote(strings.ToValidUTF8(text[:maxNameBytes], "")) + "..."
	}
	return strconv.Quote(text)
}

// printable quotes a name only if it could not be read otherwise.
func printable(name string) string {
	if name == "" || len(name) > maxNameBytes || !isPrintable(name) || name != strings.TrimSpace(name) {
		return Quote(name)
	}
	return name
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}
