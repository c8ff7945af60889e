package routing

import (
	"crypto/sha256"
	"strings"

	"pontoon/internal/fields"
	"pontoon/internal/link/mapping"
	"pontoon/internal/topic"
)

// maxAsked is how many of the latest requests from other members are remembered, at the least.
const maxAsked = 1 << 16

// asked has who may answer on temporary destinations and links' reply addresses of other members. This
// member is not told when those end, so it keeps two generations.
type asked struct{ latest, earlier map[askedKey]struct{} }

// askedKey is a hash, since a client chooses the length of the names.
type askedKey [16]byte

func newAskedKey(who answerer, name string) askedKey {
	sum := sha256.Sum256(fields.AppendText(fields.AppendText(fields.AppendText(nil, who.user), who.clientID), name))
	return askedKey(sum[:])
}

// keyAbroad reports whether a name is for answers, and has its owner on another member.
func (e *Engine) keyAbroad(who answerer, name string) (askedKey, bool) {
	if e.cluster == nil {
		return askedKey{}, false
	} else if topic.IsTemporary(name) && e.ownerElsewhere(name) != nil {
		return newAskedKey(who, ownerOf(name)), true
	}
	rest, isReply := strings.CutPrefix(name, mapping.ReplyPrefix)
	if link, _, _ := strings.Cut(rest, "/"); !isReply || e.isLinkHome(link) {
		return askedKey{}, false
	}
	return newAskedKey(who, name), true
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
	a.latest[key] = struct{}{}
}
