package configs

import (
	"errors"
	"strings"

	"pontoon/configs/internal/schema"
	"pontoon/convert"
	"pontoon/internal/selector"
)

// maxExtractedFields bounds the work that one publish costs.
const maxExtractedFields = 100

// Extraction lifts JSON fields and topic levels into a message's properties.
type Extraction struct {
	// Fields are in the order of the file.
	Fields []ExtractedField
}

// ExtractedField is a property, and where its value is read from: body.a.b or topic.2.
type ExtractedField struct{ Property, Source string }

var extractionTable = schema.Table{
	Example:    "{temp: body.temp, line: topic.2}",
	MaxRows:    maxExtractedFields,
	CheckName:  checkProperty,
	CheckValue: checkSource,
	Build: func(rows []schema.Row) any {
		extraction := new(Extraction)
		for _, row := range rows {
			extraction.Fields = append(extraction.Fields, ExtractedField{Property: row.Name, Source: row.Value})
		}
		return extraction
	},
}

func checkProperty(name string) error {
	if strings.TrimSpace(name) == "" {
		return errors.New("is empty; give the property a name")
	}
	if err := checkIdentifier(name); err != nil {
		return err
	}
	if convert.UserHeader(name) != name {
		return errors.New("is one of the gateway's own headers; give the property another name")
	}
	return nil
}

func checkSource(text string) error {
	_, err := selector.ParseSource(text)
	return err
}

// orNil turns the {} that undoes an inherited extraction into none.
func (e *Extraction) orNil() *Extraction {
	if e == nil || len(e.Fields) == 0 {
		return nil
	}
	return e
}

func (e *Extraction) written() map[string]string {
	sources := map[string]string{}
	if e != nil {
		for _, field := range e.Fields {
			sources[field.Property] = field.Source
		}
	}
	return sources
}
