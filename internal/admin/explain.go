package admin

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"pontoon/convert"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/internal/topic"
	"pontoon/qos"
)

// Publish is the body of a request to explain. Only Topic is required.
type Publish struct {
	Topic      *string           `json:"topic"`
	Persistent *bool             `json:"persistent,omitempty"`
	QoS        *int              `json:"qos,omitempty"`
	Transport  string            `json:"transport,omitempty"`
	Retain     bool              `json:"retain,omitempty"`
	Headers    map[string]string `json:"headers,omitempty"`
	Body       string            `json:"body,omitempty"`
	ClientID   string            `json:"client_id,omitempty"`

	// If ClientID or any of these is given, policies are applied to the client that they describe.
	User       string   `json:"user,omitempty"`
	Groups     []string `json:"groups,omitempty"`
	CommonName string   `json:"common_name,omitempty"`
	Address    string   `json:"address,omitempty"`
	Protocol   string   `json:"protocol,omitempty"`
	Listener   string   `json:"listener,omitempty"`
	Anonymous  bool     `json:"anonymous,omitempty"`
}

var errNoTopic = invalid(`the body needs the field "topic"`)

func (h *handler) explain(c *call) (any, error) {
	var p Publish
	if err := c.decode(&p); err != nil {
		return nil, err
	} else if p.Topic == nil {
		return nil, errNoTopic
	}
	level, err := p.level()
	if err != nil {
		return nil, err
	}
	sender, err := p.sender(h.Config().Listeners)
	if err != nil {
		return nil, err
	}
	name, err := neutralName(*p.Topic)
	if err = cmp.Or(err, topic.CheckName(name)); err != nil {
		return refused(err), nil
	}
	return c.explain(p.message(name, level), sender)
}

func (c *call) explain(m *message.Message, sender *policy.Client) (manage.Explanation, error) {
	explanation, err := c.engine.Explain(m, sender)
	if errors.Is(err, manage.ErrInvalid) {
		return refused(err), nil
	}
	return withoutNulls(explanation), err
}

func (p Publish) level() (qos.Level, error) {
	transport := qos.Transport(strings.ToLower(cmp.Or(p.Transport, string(qos.TransportAuto))))
	if transport != qos.TransportAuto && transport != qos.TransportDirect && transport != qos.TransportGuaranteed {
		return 0, invalid("the transport %.100q is not auto, direct or guaranteed", p.Transport)
	}
	number := 1
	if p.QoS != nil {
		number = *p.QoS
	} else if p.Persistent != nil && !*p.Persistent {
		number = 0
	}
	switch {
	case number < 0 || number > 2:
		return 0, invalid("qos %d is not 0, 1 or 2", number)
	case p.Persistent != nil && *p.Persistent != (number > 0):
		return 0, invalid("qos %d contradicts persistent %t; leave one of them out", number, *p.Persistent)
	case number == 0 && transport == qos.TransportGuaranteed:
		return qos.NonPersistent, nil
	}
	return qos.FromMQTT(uint8(number)), nil
}

func (p Publish) message(name string, level qos.Level) *message.Message {
	m := &message.Message{Topic: name, Level: level, Retain: p.Retain, Body: []byte(p.Body), Publisher: p.ClientID}
	if len(p.Headers) > 0 {
		m.Properties = &message.Properties{User: p.sortedHeaders()}
	}
	return m
}

func (p Publish) sortedHeaders() (headers []message.Property) {
	for _, name := range slices.Sorted(maps.Keys(p.Headers)) {
		headers = append(headers, message.Property{Name: name, Value: p.Headers[name]})
	}
	return headers
}

func refused(reason error) manage.Explanation {
	return withoutNulls(manage.Explanation{Outcome: "refused", Reason: reason.Error()})
}

func withoutNulls(e manage.Explanation) manage.Explanation {
	if e.Attributes == nil {
		e.Attributes = map[string]manage.Attribute{}
	}
	if e.Subscriptions == nil {
		e.Subscriptions = []manage.Fate{}
	}
	return e
}

// neutralName takes a name as MQTT writes it, unless it starts as a STOMP topic or queue does.
func neutralName(name string) (string, error) {
	if strings.HasPrefix(name, "/topic/") || strings.HasPrefix(name, "/queue/") {
		return convert.Standard.Name(name)
	}
	return name, nil
}
