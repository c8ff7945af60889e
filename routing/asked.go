package routing

import (
	"strings"

	"pontoon/internal/link/mapping"
	"pontoon/internal/topic"
)

// maxAsked is how many of the latest requests from other members are remembered, at the least.
const maxAsked = 1 << 16

// asked has who may answer on temporary destinations and links' reply addresses of other members. This
// member is not told when those end, so it keeps two generations.
type asked struct{ latest, earlier map[askedKey]struct{} }

type askedKey struct {
	answerer
	name string
}

// keyAbroad reports whether a name is for answers, and has its owner on another member.
func (e *Engine) keyAbroad(who answerer, name string) (askedKey, bool) {
	if e.cluster == nil {
		return askedKey{}, false
	} else if topic.IsTemporary(name) {
		return askedKey{who, ownerOf(name)}, e.ownerElsewhere(name) != nil
	}
	rest, isReply := strings.CutPrefix(name, mapping.ReplyPrefix)
	link, _, _ := strings.Cut(rest, "/")
	return askedKey{who, name}, isReply && e.places.OfLink(link) != e.options.Member
}

func (a *asked) has(key askedKey) bool {
	_, isLatest := a.latest[key]
	_, isEarlier := a.earlier[key]
	return isLatest || isEarlier
}

func (a *asked) add(key askedKey) {
	if a.latest == nil || len(a.latest) >= maxAsked {
		a.latest, a.earlier = map[askedKey]struct{}{}, a.latest
	}
	key.name = strings.Clone(key.name)
	a.latest[key] = struct{}{}
}
