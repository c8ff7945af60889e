package routing

import (
	"pontoon/configs"
	"pontoon/internal/message"
	"pontoon/internal/selector"
	"pontoon/qos"
)

// settings are attributes in the form that the engine uses. Equal attributes share one value.
type settings struct {
	configs.Attributes
	policy      qos.Policy
	bodyType    message.BodyType
	discardsOld bool
	extractions []extraction
	sorting     *sorting
	shaping     shaping
	// controls says that a publish is to be admitted or shaped, and marks that its copies get more than their place.
	controls, marks bool
}

type extraction struct {
	property string
	source   selector.Source
}

var bodyTypes = map[string]message.BodyType{"text": message.BodyText, "bytes": message.BodyBytes}

func (e *Engine) settingsFor(nameOrFilter string) *settings {
	return e.settingsOf(e.options.Config.AttributesFor(nameOrFilter))
}

func (e *Engine) settingsOf(attributes configs.Attributes) *settings {
	if known := e.settings[attributes]; known != nil {
		return known
	}
	s := &settings{
		Attributes: attributes,
		policy: qos.Policy{
			Persistent:    qos.Rule(attributes.PMsgDlv),
			NonPersistent: qos.Rule(attributes.NPMsgDlv),
			UseDLQ:        attributes.UseDLQ && !attributes.StrictOrder,
		},
		bodyType:    bodyTypes[attributes.BodyType],
		discardsOld: attributes.MaxMessagesBehavior == "discard_old",
	}
	s.sorting, s.shaping = newSorting(attributes.Sort), shapingOf(&attributes)
	s.controls = s.shaping != noShaping || attributes.MaxMessageSize > 0 || !attributes.AcceptFromLinks
	s.marks = attributes.DefaultUnitOfOrder != "none" || attributes.Quota != "" || attributes.LogMessages
	if attributes.Extract != nil {
		for _, field := range attributes.Extract.Fields {
			source, _ := selector.ParseSource(field.Source) // configs.Load has checked it
			s.extractions = append(s.extractions, extraction{field.Property, source})
		}
	}
	e.settings[attributes] = s
	return s
}

// rule names, as the configuration does, the delivery rule for a message of a level.
func (s *settings) rule(level qos.Level) string {
	if level.Persistent() {
		return "pmsgdlv: " + string(s.policy.Rule(level))
	}
	return "npmsgdlv: " + string(s.policy.Rule(level))
}

// apply gives a message that nobody shares yet its body type and extracted properties. Those come
// before the sender's own, so they count first. To apply it twice changes nothing more.
func (s *settings) apply(m *message.Message) {
	m.BodyType = s.bodyType
	if s.extractions == nil {
		return
	}
	subject := &selector.Subject{Message: m}
	var extracted []message.Property
	for _, x := range s.extractions {
		value, found := x.source.Read(subject)
		if own, has := m.User(x.property); found && (!has || own != value) {
			extracted = append(extracted, message.Property{Name: x.property, Value: value})
		}
	}
	if extracted == nil {
		return
	} else if m.Properties == nil {
		m.Properties = new(message.Properties)
	}
	m.Properties.User = append(extracted, m.Properties.User...)
}
