package link

import (
	"slices"

	"pontoon/configs"
	"pontoon/internal/link/mapping"
)

// rule is one of a link's, compiled.
type rule struct {
	*mapping.Rule
	id       uint32
	selector string
	envelope bool
	// wantsMaps is for the way out, and asksForMaps for the way in.
	wantsMaps, asksForMaps bool
}

type rules struct {
	naming  mapping.Naming
	out, in []rule
	// peerHasEnvelopes says that envelopes are for the peer's side, which can carry no headers itself.
	// On any other link they are for the gateway's own devices.
	peerHasEnvelopes bool
}

func compile(config *configs.Link) rules {
	naming := config.Naming()
	each := func(written []configs.LinkRule, source, target mapping.Naming) (compiled []rule) {
		for _, w := range written {
			r, _ := mapping.NewRule(source, target, w.From, w.To) // configs.Load has checked it
			compiled = append(compiled, rule{r, r.ID(w.Selector), w.Selector, w.Envelope == "json", w.Transformation == "jms-map-json", w.Transformation != "none"})
		}
		return compiled
	}
	return rules{naming, each(config.Out, mapping.Local, naming), each(config.In, naming, mapping.Local), naming == mapping.MQTT && config.Version != "5"}
}

// find returns the rule with an id, or else the first that matches a name. So the messages that wait
// for a rule follow it when it is corrected.
func find(among []rule, id uint32, name string) *rule {
	i := slices.IndexFunc(among, func(r rule) bool { return r.id == id && (!r.HasWildcards() || r.Matches(name)) })
	if i < 0 {
		i = slices.IndexFunc(among, func(r rule) bool { return r.Matches(name) })
	}
	if i < 0 {
		return nil
	}
	return &among[i]
}

// wayBack returns a name on the other side that one of the rules of the opposite direction brings to
// where an answer is to go.
func wayBack(opposite []rule, to mapping.Return) (name string, found bool) {
	for _, r := range opposite {
		if r.selector == "" && r.envelope == to.Envelope {
			if name, found = r.Unmap(to.Name); found {
				return name, true
			}
		}
	}
	return "", false
}
