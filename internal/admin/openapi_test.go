package admin

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"pontoon/deadletter"
	"pontoon/internal/manage"
)

func loadOpenAPI(t *testing.T) *openapi3.T {
	t.Helper()
	document, err := openAPI()
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := openapi3.NewLoader().LoadFromData(text)
	if err == nil {
		err = loaded.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func wantSameSet(t *testing.T, what string, documented, real []string) {
	t.Helper()
	for _, name := range documented {
		if !slices.Contains(real, name) {
			t.Errorf("%s: %s is only in openapi.yaml", what, name)
		}
	}
	for _, name := range real {
		if !slices.Contains(documented, name) {
			t.Errorf("%s: %s is missing from openapi.yaml", what, name)
		}
	}
}

func TestOpenAPIHasExactlyTheRoutes(t *testing.T) {
	var documented, served []string
	for path, item := range loadOpenAPI(t).Paths.Map() {
		for method, operation := range item.Operations() {
			if operation.Security != nil {
				method = "open " + method
			}
			documented = append(documented, method+" "+path)
		}
	}
	for _, r := range newHandler(Options{}).routes {
		if r.needs < read {
			r.method = "open " + r.method
		}
		served = append(served, r.method+" "+strings.ReplaceAll(strings.Join(r.pattern, "/"), "...}", "}"))
	}
	wantSameSet(t, "routes", documented, served)
}

// The replies of a real gateway cannot show a field that is documented and never sent, or one that only a request has.
func TestOpenAPIHasExactlyTheFields(t *testing.T) {
	schemas := loadOpenAPI(t).Components.Schemas
	for name, value := range map[string]any{
		"Error": Error{}, "Deleted": Deleted{}, "Purged": Purged{}, "Disconnected": Disconnected{}, "Reloaded": Reloaded{},
		"SubscriptionList": manage.List[manage.Subscription]{}, "ClientList": manage.List[manage.Client]{}, "LinkList": manage.List[manage.Link]{},
		"MessageList": manage.List[Message]{}, "PauseList": manage.List[Paused]{}, "Cluster": manage.Cluster{}, "Selection": Selection{},
		"Replayed": manage.Replayed{}, "PauseOrder": PauseOrder{}, "Publish": Publish{}, "TestMessage": testMessage{},
		"Explanation": manage.Explanation{}, "Tested": tested{}, "MessageEvent": MessageEvent{}, "StepEvent": StepEvent{}, "GapEvent": GapEvent{},
		"Overview": overview{}, "AmlenReply": amlenReply{},
	} {
		compareFields(t, name, schemas[name].Value, reflect.TypeOf(value))
	}
	var documented, reasons []string
	for _, reason := range schemas["Reason"].Value.Enum {
		documented = append(documented, reason.(string))
	}
	for _, reason := range deadletter.Reasons() {
		reasons = append(reasons, string(reason))
	}
	wantSameSet(t, "reasons", documented, reasons)
}

func compareFields(t *testing.T, where string, schema *openapi3.Schema, typ reflect.Type) {
	switch kind := typ.Kind(); {
	case kind == reflect.Pointer:
		compareFields(t, where, schema, typ.Elem())
	case (kind == reflect.Slice || kind == reflect.Array) && schema.Items != nil:
		compareFields(t, where, schema.Items.Value, typ.Elem())
	case kind == reflect.Map && schema.AdditionalProperties.Schema != nil:
		compareFields(t, where, schema.AdditionalProperties.Schema.Value, typ.Elem())
	case kind == reflect.Struct && schema.Format != "date-time":
		fields := map[string]reflect.Type{}
		for _, f := range reflect.VisibleFields(typ) {
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name == "" && f.IsExported() && !f.Anonymous {
				fields[f.Name] = f.Type
			} else if name != "" && name != "-" {
				fields[name] = f.Type
			}
		}
		wantSameSet(t, where, slices.Collect(maps.Keys(schema.Properties)), slices.Collect(maps.Keys(fields)))
		for name, field := range fields {
			if property := schema.Properties[name]; property != nil {
				compareFields(t, where+"."+name, property.Value, field)
			}
		}
	}
}
