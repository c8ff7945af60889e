package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// fetch asks for any path of the admin port. The response's body has been read.
func fetch(t *testing.T, g *gateway, method, path, body string) (*http.Response, []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+g.address("admin")+path, strings.NewReader(body))
	opsCheck(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: patience}).Do(request)
	opsCheck(t, err)
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	opsCheck(t, err)
	return response, reply
}

// loadAPI returns the gateway's description of itself, made to refuse any field that it does not name.
func loadAPI(t *testing.T, g *gateway) *openapi3.T {
	t.Helper()
	_, text := fetch(t, g, http.MethodGet, "/api/v1/openapi.json", "") //nolint:bodyclose // fetch has closed it.
	api, err := openapi3.NewLoader().LoadFromData(text)
	opsCheck(t, err)
	var forbidOthers func(*openapi3.SchemaRef)
	forbidOthers = func(ref *openapi3.SchemaRef) {
		if ref == nil {
			return
		}
		for _, property := range ref.Value.Properties {
			ref.Value.AdditionalProperties.Has = new(false)
			forbidOthers(property)
		}
		forbidOthers(ref.Value.Items)
		forbidOthers(ref.Value.AdditionalProperties.Schema)
	}
	for _, schema := range api.Components.Schemas {
		forbidOthers(schema)
	}
	return api
}

// documented makes requests, and checks them and their replies against the description.
type documented struct {
	t    *testing.T
	g    *gateway
	api  *openapi3.T
	used map[*openapi3.Operation]bool
}

// call takes "METHOD PATH [BODY]", in whose path {name=value} is a parameter.
func (d documented) call(line string, status int) {
	d.t.Helper()
	method, rest, _ := strings.Cut(line, " ")
	target, body, _ := strings.Cut(rest, " ")
	path, query, _ := strings.Cut(target, "?")
	values, pattern, real := map[string]string{}, strings.Split(path, "/"), strings.Split(path, "/")
	for i, segment := range pattern {
		if name, value, isValue := strings.Cut(strings.Trim(segment, "{}"), "="); isValue {
			values[name], pattern[i], real[i] = value, "{"+name+"}", value
		}
	}
	item := d.api.Paths.Value(strings.Join(pattern, "/"))
	route := &routers.Route{Spec: d.api, PathItem: item, Operation: item.GetOperation(method)}
	response, reply := fetch(d.t, d.g, method, strings.Join(real, "/")+"?"+query, body) //nolint:bodyclose // fetch has closed it.
	if d.used[route.Operation] = true; response.StatusCode != status {
		d.t.Fatalf("%s answers %d %s", line, response.StatusCode, reply)
	}
	input := &openapi3filter.RequestValidationInput{Request: response.Request, PathParams: values, Route: route, Options: &openapi3filter.Options{
		AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true, ExcludeResponseBody: path == "/", SkipSettingDefaults: true,
	}}
	input.Request.Body = io.NopCloser(strings.NewReader(body))
	for name := range input.Request.URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			d.t.Errorf("%s: the parameter %s is not described", line, name)
		}
	}
	if err := openapi3filter.ValidateRequest(d.t.Context(), input); err != nil && status == http.StatusOK {
		d.t.Errorf("%s: %v", line, err)
	}
	output := &openapi3filter.ResponseValidationInput{RequestValidationInput: input, Status: status, Header: response.Header, Options: input.Options}
	if err := openapi3filter.ValidateResponse(d.t.Context(), output.SetBodyBytes(reply)); err != nil {
		d.t.Errorf("%s: %.1000v", line, err)
	}
}

func TestEveryRouteAnswersAsOpenAPIDescribes(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: plant, max_messages: 1}]
queues: [{name: q, topics: [plant/#]}]
subscriptions: [{client_id: erp, name: alarms, topic: plant/#, selector: "a IS NULL"}]
`+linkMQTT5.config(hangingUp(t), linkUpAndDown))
	mqttConnect(t, g, mqttHello{id: "other"})
	c := mqttResume(t, g, "dev")
	c.publish(mqttMessage{topic: "plant/1", body: "\xff", qos: 1, retain: true})
	c.publish(mqttMessage{topic: "plant/2", body: strings.Repeat("x", 5000), qos: 1, retain: true})
	linkAwait(g, "state:disconnected")
	d := documented{t, g, loadAPI(t, g), map[*openapi3.Operation]bool{}}
	lines := []string{"GET /", "GET /healthz", "GET /readyz", "GET /metrics", "GET /openapi.json", "GET /openapi.yaml",
		"GET /ima/v1/monitor/Subscription?SubName=*&TopicString=*&ClientID=*&MessagingPolicy=*&SubType=All&ResultCount=10&StatType=AllUnsorted",
		"GET /ima/v1/monitor/Subscription/{SubName=alarms}", "GET /ima/v1/monitor/Subscription/{SubName=alarms}/{ClientID=erp}"}
	api := []string{"GET /openapi.json", "GET /openapi.yaml", "GET /cluster", "GET /links", "GET /clients?search=&limit=9&cursor=&after=&next=",
		`POST /pause {"destination": "a", "what": "production"}`, "GET /pauses", "GET /overview", `POST /resume {"destination": "a", "what": ["production"]}`,
		`POST /explain {"topic": "plant/1", "user": "u"}`, `POST /preview {"topic": "plant/1", "body_base64": "/w==", "ttl": "1s"}`, `POST /publish {"topic": "plant/3"}`,
		"GET /retained?filter=plant/%23", "DELETE /retained?topic=plant/1", "DELETE /retained/{topic=plant%2F2}",
		"GET /dead-letters?reason=full&topic=plant/2&subscription=alarms&queue=DLQ", "GET /dead-letters/{id=" + g.admin(t).list("/dead-letters")[0].text("id") + "}",
		`POST /dead-letters/replay {"all": true}`, `POST /dead-letters/purge {"reason": "full"}`,
		"POST /clients/{id=other}/disconnect", "DELETE /clients/{id=dev}?session=true", "POST /reload"}
	for list, id := range map[string]string{"/subscriptions": "alarms", "/queues": "q"} {
		one := list + "/{id=" + id + "}"
		api = append(api, "GET "+list+"?search="+id, "GET "+one, "GET "+one+"/messages?limit=1", "POST "+one+"/purge", "DELETE "+one+"/messages", "DELETE "+one)
	}
	for _, line := range api {
		lines = append(lines, strings.Replace(line, " /", " /api/v1/", 1))
	}
	for _, line := range lines {
		d.call(line, http.StatusOK)
	}
	d.call("GET /api/v1/store/export", map[bool]int{false: http.StatusOK, true: http.StatusBadRequest}[*clusterMode])
	d.call("GET /console/{file=missing}", http.StatusNotFound)
	d.call("GET /api/v1/queues/{id=missing}", http.StatusNotFound)
	d.call("GET /api/v1/trace?filter=a%23&topic=&client_id=", http.StatusBadRequest) // the test of trace checks its events
	g.writeConfig("nonsense: 1")
	d.call("POST /api/v1/reload", http.StatusBadRequest)
	for path, item := range d.api.Paths.Map() {
		for method, operation := range item.Operations() {
			if !d.used[operation] {
				t.Errorf("this test does not call %s %s", method, path)
			}
		}
	}
}
