package manage

// Cluster is the nodes and members, as one node sees them. A lone gateway is one node with one member.
type Cluster struct {
	Name string `json:"name"`
	// Node is the name of the one that answers.
	Node     string        `json:"node"`
	Nodes    []Node        `json:"nodes"`
	Members  []MemberState `json:"members"`
	Outboxes []Outbox      `json:"outboxes"`
}

// The states of nodes and members.
const (
	StateUp = "up"
	// StateLeaving is a node that is handing its members over, and StateSilent one whose renewals are overdue.
	StateLeaving = "leaving"
	StateSilent  = "silent"
	// StateDown is a member that does not answer, and StateWaiting one that does but admits no clients.
	StateDown    = "down"
	StateWaiting = "waiting"
)

// Node is a gateway process.
type Node struct {
	Name string `json:"name"`
	// Instance tells apart nodes of one name. A lone gateway has none.
	Instance string `json:"instance"`
	State    string `json:"state"`
	Self     bool   `json:"self"`
	Members  []int  `json:"members"`
}

// MemberState is a member and its holder.
type MemberState struct {
	ID int `json:"id"`
	// Node and Instance are empty while nobody holds it.
	Node     string `json:"node"`
	Instance string `json:"instance"`
	State    string `json:"state"`
	// Error says why it is not up.
	Error string `json:"error,omitempty"`
}
