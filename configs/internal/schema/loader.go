package schema

import (
	"fmt"
	"strings"

	"github.com/knadh/koanf/providers/rawbytes"
	"github.com/knadh/koanf/v2"
)

// Loader lays sources over the defaults, each over those before it. A bad value goes to the
// report and is left out, so that the rest can still be checked.
type Loader struct {
	root    *Field
	environ map[string]string
	report  *Report
	values  *koanf.Koanf
	// spentBytes counts the text handled, which aliases and references can multiply.
	spentBytes int
}

// NewLoader returns a Loader that holds the defaults. The environment is in os.Environ's form.
func NewLoader(root *Field, environ []string, report *Report) (*Loader, error) {
	l := &Loader{root: root, environ: map[string]string{}, report: report, values: koanf.New(".")}
	for _, variable := range environ {
		if name, value, ok := strings.Cut(variable, "="); ok {
			l.environ[name] = value
		}
	}
	for key, value := range root.Defaults() {
		if err := l.values.Set(key, value); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// LoadFile lays a YAML file over what is loaded. It fails, in the report's form, only when the
// file cannot be read or parsed at all.
func (l *Loader) LoadFile(path string) error {
	data, err := readFile(path)
	if err != nil {
		return fmt.Errorf("%s: %w", Origin{Name: path}, err)
	}
	return l.values.Load(rawbytes.Provider(data), &document{Loader: l, path: path})
}

// Override sets a key from a flag. The value must have the key's type.
func (l *Loader) Override(flag, key string, value any) error {
	l.report.origins[key] = Origin{Name: flag}
	return l.values.Set(key, value)
}

// Decode stores what is loaded in the struct that target points to.
func (l *Loader) Decode(target any) error {
	return l.values.Unmarshal("", target)
}

// parse expands and parses a value. A message shows it as written, so a secret stays out.
func (l *Loader) parse(field *Field, origin Origin, key, written string) (any, bool) {
	text, err := l.expand(written, field.variables)
	l.spentBytes += len(written) + len(text)
	var value any
	if err == nil {
		value, err = field.parse(text)
	}
	if err != nil {
		l.report.reject(origin, key, fmt.Errorf("%s %w", field.quote(written), err))
	}
	return value, err == nil
}
