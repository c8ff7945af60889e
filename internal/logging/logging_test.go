package logging

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pontoon/configs"
)

func TestNoLineOfTheLogDrivesATerminal(t *testing.T) {
	const name = "é\x1b[2J\x7f\u009b2J\u202e\u2066\u2028forged"
	for _, format := range []string{"json", "text"} {
		out, err := os.Create(filepath.Join(t.TempDir(), "log"))
		if err != nil {
			t.Fatal(err)
		}
		log, err := New(configs.Log{Level: "info", Format: format}, out)
		if err != nil {
			t.Fatal(err)
		}
		log.Warn().Str("client_id", name).Strs("ids", []string{name}).Msg("refused")
		line, err := os.ReadFile(out.Name())
		if err != nil || out.Close() != nil || strings.Count(string(line), "forged") != 2 || strings.ContainsAny(string(line), "\x1b\x7f\u009b\u202e\u2066\u2028") {
			t.Errorf("%s: %q, %v", format, line, err)
		}
		var fields map[string]any
		if format == "json" && (json.Unmarshal(line, &fields) != nil || fields["client_id"] != name) {
			t.Errorf("%q does not give the name back", line)
		}
	}
}
