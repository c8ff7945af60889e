package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// object is a JSON object from the admin API or the log.
type object map[string]any

func (o object) text(name string) string { return fmt.Sprint(o[name]) }

func (o object) number(name string) int {
	n, _ := o[name].(float64)
	return int(n)
}

func (o object) child(name string) object {
	child, _ := o[name].(map[string]any)
	return child
}

func (o object) children(name string) (children []object) {
	values, _ := o[name].([]any)
	for _, value := range values {
		children = append(children, value.(map[string]any))
	}
	return children
}

// lacks returns those of some fields, each written "name:value", that the object does not have.
func (o object) lacks(fields ...string) []string {
	return slices.DeleteFunc(slices.Clone(fields), func(field string) bool {
		name, value, _ := strings.Cut(field, ":")
		return o.text(name) == value
	})
}

func (o object) has(t *testing.T, fields ...string) object {
	t.Helper()
	if missing := o.lacks(fields...); len(missing) > 0 {
		t.Fatalf("want %q in %v", missing, o)
	}
	return o
}

func column(objects []object, name string) (values []string) {
	for _, o := range objects {
		values = append(values, o.text(name))
	}
	return values
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %.60q, want %.60q", what, got, want)
	}
}

func decodeObject(t *testing.T, text string) (o object) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return o
}

// logged waits for a log line whose message has some words, and which has some fields.
func (g *gateway) logged(t *testing.T, words string, fields ...string) (found object) {
	t.Helper()
	eventually(t, fmt.Sprintf("the log has %q with %q", words, fields), func() bool {
		for line := range strings.Lines(g.output.String()) {
			found = nil
			if json.Unmarshal([]byte(line), &found) == nil && strings.Contains(found.text("message"), words) && len(found.lacks(fields...)) == 0 {
				return true
			}
		}
		return false
	})
	return found
}

// adminClient calls a gateway's admin API. Its routes are relative to /api/v1.
type adminClient struct {
	t *testing.T
	g *gateway
}

func (g *gateway) admin(t *testing.T) adminClient { return adminClient{t, g} }

func (a adminClient) try(method, route, body string) (int, object) {
	a.t.Helper()
	request, err := http.NewRequestWithContext(a.t.Context(), method, "http://"+a.g.address("admin")+"/api/v1"+route, strings.NewReader(body))
	opsCheck(a.t, err)
	response, err := (&http.Client{Timeout: patience}).Do(request)
	opsCheck(a.t, err)
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	opsCheck(a.t, err)
	return response.StatusCode, decodeObject(a.t, string(reply))
}

func (a adminClient) call(method, route, body string) object {
	a.t.Helper()
	status, reply := a.try(method, route, body)
	if status != http.StatusOK {
		a.t.Fatalf("%s %s answers %d %v", method, route, status, reply)
	}
	return reply
}

func (a adminClient) get(route string) object {
	a.t.Helper()
	return a.call(http.MethodGet, route, "")
}

func (a adminClient) post(route, body string) object {
	a.t.Helper()
	return a.call(http.MethodPost, route, body)
}

func (a adminClient) delete(route string) object {
	a.t.Helper()
	return a.call(http.MethodDelete, route, "")
}

// list joins all the pages of a list.
func (a adminClient) list(route string) (items []object) {
	a.t.Helper()
	separator := "?"
	if strings.Contains(route, "?") {
		separator = "&"
	}
	for page := a.get(route); ; page = a.get(route + separator + "cursor=" + url.QueryEscape(page.text("next"))) {
		if items = append(items, page.children("items")...); page.text("next") == "" {
			return items
		}
	}
}

// await waits until a route exists and has some fields.
func (a adminClient) await(route string, fields ...string) (reply object) {
	a.t.Helper()
	done := false
	defer func() {
		if !done {
			a.t.Logf("the last reply was %v", reply)
		}
	}()
	eventually(a.t, fmt.Sprintf("%s has %q", route, fields), func() bool {
		var status int
		status, reply = a.try(http.MethodGet, route, "")
		done = status == http.StatusOK && len(reply.lacks(fields...)) == 0
		return done
	})
	return reply
}

func (a adminClient) exists(route string) bool {
	a.t.Helper()
	status, _ := a.try(http.MethodGet, route, "")
	return status != http.StatusNotFound
}

// holds checks the bodies in a subscription or queue.
func (a adminClient) holds(route string, bodies ...string) {
	a.t.Helper()
	wantList(a.t, "the messages of "+route, column(a.list(route+"/messages"), "body"), bodies...)
}

// subscription returns the route of the one subscription with a filter.
func (a adminClient) subscription(filter string) string {
	a.t.Helper()
	found := slices.DeleteFunc(a.list("/subscriptions?search="+url.QueryEscape(filter)), func(o object) bool { return o["filter"] != filter })
	if len(found) != 1 {
		a.t.Fatalf("want one subscription to %s, got %v", filter, found)
	}
	return "/subscriptions/" + found[0].text("id")
}

// deadLetters checks the bodies of the dead letters that were sent to a topic, a filter or a /queue/.
func (a adminClient) deadLetters(topic string, bodies ...string) []object {
	a.t.Helper()
	letters := a.list("/dead-letters?topic=" + url.QueryEscape(topic))
	wantList(a.t, "the dead letters of "+topic, column(letters, "body"), bodies...)
	return letters
}
