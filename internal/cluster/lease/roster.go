package lease

import (
	"cmp"
	"slices"
	"time"
)

// A roster lists the nodes, the oldest first. No member is in two of its entries.
type roster []entry

// An entry is written by its own node. Another only removes it, after deleting its pulse.
type entry struct {
	// Instance tells apart processes of one name, and is never used again once its pulse is deleted.
	Instance string        `json:"instance"`
	Name     string        `json:"name"`
	Lease    time.Duration `json:"lease_ns"`
	// Members is in the order in which they were won.
	Members []int `json:"members,omitempty"`
	Leaving bool  `json:"leaving,omitempty"`
	// Troubled says that a member failed here a moment ago, so none that works should be moved here.
	Troubled bool `json:"troubled,omitempty"`
}

func (e *entry) equal(other *entry) bool {
	return e.Instance == other.Instance && e.Leaving == other.Leaving && e.Troubled == other.Troubled && slices.Equal(e.Members, other.Members)
}

func (r roster) index(instance string) int {
	return slices.IndexFunc(r, func(e entry) bool { return e.Instance == instance })
}

// free returns the members that nobody holds.
func (r roster) free(members int) (free []int) {
	held := make([]bool, members)
	for _, e := range r {
		for _, member := range e.Members {
			if member >= 0 && member < members {
				held[member] = true
			}
		}
	}
	for member := range members {
		if !held[member] {
			free = append(free, member)
		}
	}
	return free
}

// shares returns how many members each node should hold. Those left over by the division go to the nodes
// that have one more already, so that the fewest move, and no step towards the shares changes them.
func (r roster) shares(members int) []int {
	shares := make([]int, len(r))
	var staying []int
	for i, e := range r {
		if !e.Leaving {
			staying = append(staying, i)
		}
	}
	if len(staying) == 0 {
		return shares
	}
	each, over := members/len(staying), members%len(staying)
	rank := func(i int) int {
		if len(r[i].Members) > each {
			return 0
		} else if !r[i].Troubled {
			return 1
		}
		return 2
	}
	slices.SortStableFunc(staying, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
	for place, i := range staying {
		if shares[i] = each; place < over {
			shares[i]++
		}
	}
	return shares
}

// surplus returns how many members a node should hand over, which is none unless another would take them.
func (r roster) surplus(node, members int) int {
	shares, room := r.shares(members), -len(r.free(members))
	for i, e := range r {
		if !e.Troubled {
			room += max(shares[i]-len(e.Members), 0)
		}
	}
	return max(min(len(r[node].Members)-shares[node], room), 0)
}

// isUneven reports whether any node that stays has more than its share.
func (r roster) isUneven(members int) bool {
	for i, share := range r.shares(members) {
		if !r[i].Leaving && len(r[i].Members) > share {
			return true
		}
	}
	return false
}

// View is the cluster as a node last saw it.
type View struct {
	// Nodes has the oldest first.
	Nodes []NodeView
	// Holders has, for each member, its holder's index in Nodes, or -1.
	Holders []int
}

// NodeView is one gateway process.
type NodeView struct {
	// Name need not be unique. Instance is, and changes when a node restarts or was given up for dead.
	Name, Instance string
	Members        []int
	// Self marks the node whose view it is.
	Self    bool
	Leaving bool
	// Silent says that its renewals are overdue. It keeps its members until its lease has run out.
	Silent bool
}

// Holder returns the node that holds a member, if any does.
func (v View) Holder(member int) (NodeView, bool) {
	if member < 0 || member >= len(v.Holders) || v.Holders[member] < 0 {
		return NodeView{}, false
	}
	return v.Nodes[v.Holders[member]], true
}
