package ltpa

import (
	"os"
	"testing"
	"time"

	"pontoon/internal/auth/authtest"
	"pontoon/internal/auth/source"
)

func FuzzKeysAndTokens(f *testing.F) {
	server := authtest.NewWebSphere(f)
	file, _ := os.ReadFile(server.KeysFile)
	f.Add(file, server.Token(`u:user\:realm/uid=ann`, time.Now()))
	f.Add(file, `expire:1$u:user:/\`)
	f.Add(file[:len(file)/2], "%%")
	f.Add([]byte(`a=\u12`), "")
	f.Fuzz(func(t *testing.T, file []byte, token string) {
		if keys, err := parseKeys(file, authtest.LTPAPassword); err == nil {
			keys.signatures = source.CoreSlots()
			_, _ = keys.Check(t.Context(), token)
			_, _ = keys.identify(token, "99999999999999")
		}
	})
}
