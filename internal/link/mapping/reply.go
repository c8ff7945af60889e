package mapping

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"
)

const (
	// ReplyID stands for a rule's ID on an answer to a request that came from the peer.
	ReplyID = 1
	// ReplyPrefix starts the local topics for such answers. The link's name and a token follow.
	ReplyPrefix = "$link/"

	sealBytes = 12
)

// Replies makes the addresses at which a link takes answers for the other side. Each holds the real
// address and a seal, so the link keeps no table, and nobody can make one up to reach other names.
type Replies struct {
	Link, Secret string
	// Peer is the naming of the link's peer.
	Peer Naming
}

// Return is where an answer goes.
type Return struct {
	Name string
	// Envelope says that the request went through one, so its answer does too.
	Envelope bool
}

// LocalFilter matches all that Local returns.
func (r Replies) LocalFilter() string { return ReplyPrefix + r.Link + "/+" }

// Local returns the topic on which the gateway's clients answer to a destination of the peer.
func (r Replies) Local(to Return) string { return ReplyPrefix + r.Link + "/" + r.token(Local, to) }

// OpenLocal is the inverse of Local.
func (r Replies) OpenLocal(name string) (Return, bool) {
	token, found := strings.CutPrefix(name, ReplyPrefix+r.Link+"/")
	to, valid := r.open(Local, token)
	return to, found && valid
}

// RemoteFilter matches all that Remote returns, as the peer writes it.
func (r Replies) RemoteFilter() string {
	one, _ := r.Peer.wildcards()
	return r.remote(one)
}

// Remote returns the topic on which the peer's clients answer to a local destination.
func (r Replies) Remote(to Return) string { return r.remote(r.token(r.Peer, to)) }

// OpenRemote is the inverse of Remote. isReply is true for any name under RemoteFilter.
func (r Replies) OpenRemote(written string) (to Return, isReply, valid bool) {
	token, isReply := strings.CutPrefix(strings.TrimPrefix(written, TopicPrefix), strings.TrimPrefix(r.remote(""), TopicPrefix))
	if isReply {
		to, valid = r.open(r.Peer, token)
	}
	return to, isReply, valid
}

func (r Replies) remote(last string) string {
	own := sha256.Sum256([]byte(r.Secret))
	x := name{path: "pontoon-reply/" + hex.EncodeToString(own[:6]) + "/" + last}
	if r.Peer.isSTOMP() {
		x.prefix = TopicPrefix
	}
	return r.Peer.write(x)
}

func (r Replies) token(side Naming, to Return) string {
	data := append([]byte{0}, to.Name...)
	if to.Envelope {
		data[0] = 1
	}
	return base64.RawURLEncoding.EncodeToString(append(r.seal(side, data), data...))
}

func (r Replies) open(side Naming, token string) (Return, bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(sealed) <= sealBytes || !hmac.Equal(sealed[:sealBytes], r.seal(side, sealed[sealBytes:])) {
		return Return{}, false
	}
	return Return{string(sealed[sealBytes+1:]), sealed[sealBytes] == 1}, true
}

// seal differs by side, so that an address for one is none for the other.
func (r Replies) seal(side Naming, data []byte) []byte {
	key := "remote " + r.Secret
	if side == Local {
		key = "local " + r.Secret
	}
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(data)
	return mac.Sum(nil)[:sealBytes]
}
