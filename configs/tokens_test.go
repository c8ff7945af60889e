package configs

import (
	"strings"
	"testing"
)

func TestTokensComeFromTheFileOrTheEnvironment(t *testing.T) {
	config := mustLoad(t, `admin: {token: "${env:T}"}`, Source{Environ: []string{"T=a${b", "PONTOON_ADMIN__READ_TOKEN=0123"}})
	wantEqual(t, []string{config.Admin.Token, config.Admin.ReadToken}, []string{"a${b", "0123"})
}

func TestNoErrorRepeatsAToken(t *testing.T) {
	for _, text := range []string{
		"admin: {token: hunter2, read_token: hunter2}",
		`admin: {token: "hunter2 "}`,
		`admin: {read_token: "hunter2\n"}`,
		`admin: {token: "hunter2${"}`,
		`admin: {token: "${hunter2}"}`,
		"admin: {token: “hunter2”}",
		"admin: {token: [hunter2]}",
		"admin: {token: a,hunter2}",
		"admin: {token:hunter2}",
		"admin: {tokn: hunter2}",
		"admin:\n  token:hunter2",
		"admin:\n  token: !hunter2",
		"admin:\n  token: *hunter2",
		"admin:\n  token: &hunter2",
		"admin:\n  token: @hunter2",
	} {
		t.Run(text, func(t *testing.T) {
			if _, err := loadText(t, text, Source{}); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v; want an error without the token", err)
			}
		})
	}
	_, err := Load(Source{Environ: []string{"PONTOON_ADMIN__TOKEN=hunter2\n"}})
	wantProblems(t, err, "PONTOON_ADMIN__TOKEN: admin.token: its value starts or ends with white space…")
}
