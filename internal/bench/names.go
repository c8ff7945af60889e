package bench

import (
	"strconv"
	"strings"

	"pontoon/internal/dial"
	"pontoon/internal/topic"
)

// root is the first level of every topic.
const root = "pontoon-bench"

// levels are a topic, or a filter with MQTT's wildcards, before a protocol spells it.
type levels []string

// flowLevels names a flow's topic. If it has several, last tells them apart.
func (r *run) flowLevels(flow int, last string) levels {
	name := levels{root, r.id, strconv.Itoa(flow)}
	if r.Topics > 1 {
		name = append(name, last)
	}
	return name
}

// decoy returns one of any number of different filters. Each follows the load's topics for some
// levels, so that a server has to look at it, and has a level of its own, so that it matches none.
func (r *run) decoy(number int) levels {
	const shapes = 8
	own, round := "x"+strconv.Itoa(number), number/shapes
	flow, leaf := strconv.Itoa(round%r.Publishers), strconv.Itoa(round/r.Publishers%r.Topics)
	return [shapes]levels{
		{root, r.id, own, "#"},
		{root, r.id, "+", own},
		{root, r.id, flow, "+", own},
		{root, r.id, flow, leaf, own, "#"},
		{root, "+", flow, own, "#"},
		{root, "+", "+", leaf, own},
		{"+", r.id, flow, own},
		{"+", "+", own, "+"},
	}[number%shapes]
}

// spelling is how a server writes names.
type spelling struct {
	prefix, separator string
	// oneLevel and anyLevels are the wildcards.
	oneLevel, anyLevels string
}

func (o *Options) spelling(at dial.Target) spelling {
	stomp := at.Protocol == dial.STOMP
	switch {
	case o.Queue && stomp:
		return spelling{prefix: "/queue/", separator: "-"}
	case o.Queue:
		return spelling{prefix: topic.QueuePrefix, separator: "-"}
	case !stomp:
		return spelling{"", "/", "+", "#"}
	case o.Separator == "/":
		return spelling{"/topic/", "/", "+", "#"}
	}
	return spelling{"/topic/", o.Separator, "*", "#"} // as in RabbitMQ
}

func (s spelling) spell(name levels) string {
	words := make([]string, len(name))
	for i, level := range name {
		switch words[i] = level; level {
		case "+":
			words[i] = s.oneLevel
		case "#":
			words[i] = s.anyLevels
		}
	}
	return s.prefix + strings.Join(words, s.separator)
}
