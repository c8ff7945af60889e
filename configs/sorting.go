package configs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pontoon/configs/internal/schema"
)

// maxSortKeys bounds the rank that each waiting message keeps in memory.
const maxSortKeys = 8

// Sorting orders a backlog by its keys in turn, and then by arrival.
type Sorting struct{ Keys []SortKey }

// SortKey is a property, or one of JMSPriority, JMSTimestamp, JMSExpiration, JMSMessageID,
// JMSCorrelationID and JMSType.
type SortKey struct {
	Key string
	// Type is boolean, byte, short, int, long, float, double or string.
	Type       string
	Descending bool
}

// writtenSortKey is the syntax of a SortKey.
type writtenSortKey struct {
	Key   string `koanf:"key" required:"true" check:"sort key"`
	Type  string `koanf:"type" default:"string" enum:"boolean,byte,short,int,long,float,double,string" alias:"bool=boolean,integer=int"`
	Order string `koanf:"order" default:"ascending" enum:"ascending,descending" alias:"asc=ascending,desc=descending"`
}

var (
	jmsSortKeys = []string{"JMSPriority", "JMSTimestamp", "JMSExpiration", "JMSMessageID", "JMSCorrelationID", "JMSType"}
	// ownTypes hold whatever is written. The other JMS keys are text, which a type may read as a number.
	ownTypes = map[string]string{"JMSPriority": "int", "JMSTimestamp": "long", "JMSExpiration": "long", "JMSMessageID": "string"}
)

// checkSortKey refuses what looks like a JMS header and is none, since as a property it would sort nothing.
func checkSortKey(key string) error {
	if key != strings.TrimSpace(key) {
		return errors.New("starts or ends with a space")
	}
	isHeader := strings.HasPrefix(key, "JMS") && !strings.HasPrefix(key, "JMSX") && !strings.HasPrefix(key, "JMS_")
	isNear := slices.ContainsFunc(jmsSortKeys, func(header string) bool { return strings.EqualFold(header, key) })
	if (isHeader || isNear) && !slices.Contains(jmsSortKeys, key) {
		return fmt.Errorf("is not one of the JMS headers that sort: %s", strings.Join(jmsSortKeys, ", "))
	}
	return checkIdentifier(key)
}

// readSorting returns nil for the [] that undoes an inherited order.
func readSorting(value any, key string, report *schema.Report) *Sorting {
	entries, _ := value.([]any)
	if len(entries) == 0 {
		return nil
	} else if len(entries) > maxSortKeys {
		blame(report, key, "has %d keys; the most is %d", len(entries), maxSortKeys)
	}
	sorting := new(Sorting)
	for _, entry := range entries {
		keys, _ := entry.(map[string]any)
		name, _ := keys["key"].(string)
		kind, _ := keys["type"].(string)
		sorting.Keys = append(sorting.Keys, SortKey{Key: name, Type: cmp.Or(ownTypes[name], kind), Descending: keys["order"] == "descending"})
	}
	return sorting
}

func (s *Sorting) written() []map[string]string {
	entries := []map[string]string{}
	if s == nil {
		return entries
	}
	for _, key := range s.Keys {
		order := "ascending"
		if key.Descending {
			order = "descending"
		}
		entries = append(entries, map[string]string{"key": key.Key, "type": key.Type, "order": order})
	}
	return entries
}
