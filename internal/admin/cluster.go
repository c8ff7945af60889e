package admin

import (
	"cmp"
	"os"

	"pontoon/internal/manage"
)

// loneClusterName is the default of cluster.name, which a lone gateway cannot set.
const loneClusterName = "pontoon"

func loneNodeName() string {
	host, _ := os.Hostname() // any name will do
	return cmp.Or(host, "localhost")
}

// showCluster needs no engine, since it is how an operator finds out why there is none.
func (h *handler) showCluster(c *call) (any, error) {
	if h.Cluster != nil {
		return h.Cluster(c.ctx)
	}
	host := loneNodeName()
	member := manage.MemberState{Node: host, State: manage.StateUp}
	if err := h.NotReady(); err != nil {
		member.State, member.Error = manage.StateDown, err.Error()
	}
	return manage.Cluster{
		Name: loneClusterName, Node: host, Members: []manage.MemberState{member}, Outboxes: []manage.Outbox{},
		Nodes: []manage.Node{{Name: host, State: manage.StateUp, Self: true, Members: []int{0}}},
	}, nil
}
