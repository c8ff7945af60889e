package manage

// LinkProtocol is the Protocol of a link in Traffic and in a trace.
const LinkProtocol = "link"

// Glance is what an overview needs beside Stats. Like those, it leaves out what the members that do not answer have.
type Glance struct {
	// Node is the name of the one that answers.
	Node string
	// Holders has the name of each member's node, which is empty while it has none.
	Holders []string
	Links   []Link
	Pauses  []Pause
}

// Local is a member that this node holds.
type Local struct {
	Member int
	// Engine is that member's alone. It is also a Member.
	Engine Engine
	// Links returns those that run on it. It may be nil.
	Links func() []Link
}

// LinksWithBacklogs returns its links, each with what the engine knows of it.
func (l Local) LinksWithBacklogs() (links []Link, err error) {
	if l.Links == nil {
		return nil, nil
	}
	for _, link := range l.Links() {
		if link, err = link.WithBacklog(l.Engine); err != nil {
			return nil, err
		}
		links = append(links, link)
	}
	return links, nil
}
