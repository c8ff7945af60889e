package message

import (
	"bytes"
	"fmt"

	"pontoon/internal/fields"
	"pontoon/qos"
)

// The tags of optional fields in the stored form. They never change.
const (
	tagEnd = iota
	tagContentType
	tagReplyTo
	tagCorrelation
	tagCorrelationHeader
	tagTransformation
	tagUser
	tagAdded
	tagCrossing
)

// AppendStored appends the form in which the journal keeps the message.
func (m *Message) AppendStored(dst []byte) []byte {
	dst = fields.AppendUint(dst, m.ID.Incarnation)
	dst = fields.AppendUint(dst, m.ID.Serial)
	dst = fields.AppendUint(dst, m.TimestampMs)
	dst = fields.AppendUint(dst, m.ExpiresMs)
	dst = append(dst, byte(m.Level), byte(m.Format), byte(m.BodyType), byte(fields.Flags(m.Retain)))
	dst = fields.AppendText(dst, m.Topic)
	dst = fields.AppendText(dst, m.Publisher)
	if m.Properties != nil {
		dst = m.Properties.appendStored(dst)
	}
	return fields.AppendText(append(dst, tagEnd), m.Body)
}

func (p *Properties) appendStored(dst []byte) []byte {
	if p.HasContentType {
		dst = fields.AppendText(append(dst, tagContentType), p.ContentType)
	}
	if p.ReplyTo != "" {
		dst = fields.AppendText(append(dst, tagReplyTo), p.ReplyTo)
	}
	if p.CorrelationIsHeader {
		dst = fields.AppendText(append(dst, tagCorrelationHeader), p.Correlation)
	} else if p.Correlation != nil {
		dst = fields.AppendText(append(dst, tagCorrelation), p.Correlation)
	}
	if p.Transformation != "" {
		dst = fields.AppendText(append(dst, tagTransformation), p.Transformation)
	}
	for _, property := range p.User {
		dst = fields.AppendText(fields.AppendText(append(dst, tagUser), property.Name), property.Value)
	}
	for _, property := range p.Added {
		dst = fields.AppendText(fields.AppendText(append(dst, tagAdded), property.Name), property.Value)
	}
	if p.Crossing != nil {
		dst = p.Crossing.append(append(dst, tagCrossing))
	}
	return dst
}

// ParseStored is the inverse of AppendStored. The result shares no memory with data.
func ParseStored(data []byte) (*Message, error) {
	r := fields.NewReader(data)
	m := &Message{
		ID:          ID{uint32(r.Uint()), Serial(r.Uint())},
		TimestampMs: int64(r.Uint()),
		ExpiresMs:   int64(r.Uint()),
		Level:       qos.Level(r.Uint()),
		Format:      Format(r.Uint()),
		BodyType:    BodyType(r.Uint()),
	}
	r.Flags(&m.Retain)
	m.Topic, m.Publisher = r.Text(), r.Text()
	for tag := r.Uint(); tag != tagEnd; tag = r.Uint() {
		if m.Properties == nil {
			m.Properties = new(Properties)
		}
		if err := m.Properties.parseStored(tag, &r); err != nil {
			return nil, err
		}
	}
	m.Body = bytes.Clone(r.Bytes())
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("stored message: %w", err)
	}
	return m, nil
}

func (p *Properties) parseStored(tag uint64, r *fields.Reader) error {
	switch tag {
	case tagContentType:
		p.ContentType, p.HasContentType = r.Text(), true
	case tagReplyTo:
		p.ReplyTo = r.Text()
	case tagCorrelation, tagCorrelationHeader:
		p.Correlation, p.CorrelationIsHeader = append([]byte{}, r.Bytes()...), tag == tagCorrelationHeader
	case tagTransformation:
		p.Transformation = r.Text()
	case tagUser:
		p.User = append(p.User, Property{r.Text(), r.Text()})
	case tagAdded:
		p.Added = append(p.Added, Property{r.Text(), r.Text()})
	case tagCrossing:
		p.Crossing = readCrossing(r)
	default:
		return fmt.Errorf("stored message: unknown field %d", tag)
	}
	return nil
}
