package configs

import (
	"errors"
	"fmt"
	"strings"

	"pontoon/configs/internal/schema"
)

const noQuota = "none"

// Quota is a limit that destinations share. Zero is none.
type Quota struct {
	Name        string `koanf:"name" required:"true" check:"quota name"`
	MaxMessages int    `koanf:"max_messages" default:"unlimited" word:"unlimited=0" min:"1"`
	MaxBytes    Size   `koanf:"max_bytes" default:"unlimited" word:"unlimited=0" min:"1"`
}

// maxQuotaNameBytes is small because the name is stored with each message that counts against it.
const maxQuotaNameBytes = 128

func checkQuotaName(name string) error {
	if word := strings.TrimSpace(name); strings.EqualFold(word, noQuota) || strings.EqualFold(word, schema.AsParent) {
		return errors.New("is a reserved word here; choose another")
	} else if len(name) > maxQuotaNameBytes {
		return fmt.Errorf("is longer than %d bytes", maxQuotaNameBytes)
	}
	return checkText(name)
}

func parseQuota(text string) (string, error) {
	if strings.EqualFold(strings.TrimSpace(text), noQuota) {
		return "", nil
	}
	return text, checkIdentifier(text)
}

func (c *Config) checkQuotas(report *schema.Report) {
	var names []string
	keys := map[string]string{}
	complete := !report.Failed("quotas") // else a name that seems unknown may be a rejected one
	for i, quota := range c.Quotas {
		key := entryKey("quotas", i)
		if quota.MaxMessages == 0 && quota.MaxBytes == 0 && !report.HasProblemAt(key) {
			blame(report, key, "has no limit; add max_messages, max_bytes or both")
		}
		switch first, repeated := keys[quota.Name]; {
		case report.Failed(key + ".name"):
			complete = false
		case repeated:
			blame(report, key+".name", "%s is also the name of %s", schema.Quote(quota.Name), first)
		default:
			keys[quota.Name], names = key, append(names, quota.Name)
		}
	}
	unknown := 0
	for key, written := range c.allSettings {
		name, _ := written[keyQuota].(string)
		if !complete || name == "" || name == schema.AsParent || keys[name] != "" {
			continue
		}
		hint := ""
		if unknown++; unknown <= maxSuggestions {
			hint = schema.DidYouMean(name, names)
		}
		blame(report, key+"."+keyQuota, "%s is not the name of an entry of quotas%s", schema.Quote(name), hint)
	}
}
