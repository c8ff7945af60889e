package admin

import (
	_ "embed"
	"net/http"
	"sync"

	"go.yaml.in/yaml/v3"

	"pontoon/internal/version"
)

//go:embed openapi.yaml
var openAPIFile []byte

// openAPI returns the description of the API, with this build's version. Nobody may change it.
var openAPI = sync.OnceValues(func() (document map[string]any, err error) {
	if err = yaml.Unmarshal(openAPIFile, &document); err == nil {
		document["info"].(map[string]any)["version"] = version.Number
	}
	return document, err
})

func describeInJSON(*call) (any, error) { return openAPI() }

func describeInYAML(w http.ResponseWriter, _ *http.Request) {
	document, err := openAPI()
	var text []byte
	if err == nil {
		text, err = yaml.Marshal(document)
	}
	if err != nil {
		writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/yaml")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(text) // a client that has gone needs no answer
}
