package configs

import (
	"errors"
	"strings"

	"pontoon/configs/internal/schema"
)

// checkToken refuses what no request could present: HTTP trims a header's value.
func checkToken(token string) error {
	if token != strings.TrimSpace(token) {
		return errors.New("starts or ends with white space, which no request can send; remove it")
	}
	return checkText(token)
}

func (c *Config) checkTokens(report *schema.Report) {
	if c.Admin.ReadToken != "" && c.Admin.ReadToken == c.Admin.Token {
		blame(report, "admin.read_token", "is the same as admin.token, so its holders could change things; choose another")
	}
}
