package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"pontoon/configs"
	"pontoon/internal/cluster/placement"
)

// get returns the body of an admin route, with the token and the scheme that the configuration asks for.
func (n *clusterNode) get(route string) ([]byte, error) {
	admin, scheme := n.loaded().Admin, "http://"
	if admin.TLS.Cert != "" {
		scheme = "https://"
	}
	request, err := http.NewRequest(http.MethodGet, scheme+n.addresses["admin"]+route, nil)
	if err != nil {
		return nil, err
	}
	if admin.Token != "" {
		request.Header.Set("Authorization", "Bearer "+admin.Token)
	}
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := (&http.Client{Timeout: patience, Transport: transport}).Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s of %s answers %d %s", route, n.name, response.StatusCode, body)
	}
	return body, err
}

// holders returns the name of each member's node as this node sees it, or nothing for one that is not up.
func (n *clusterNode) holders() (names []string, err error) {
	body, err := n.get("/api/v1/cluster")
	if err != nil {
		return nil, err
	}
	var view struct {
		Members []struct{ Node, State string }
	}
	err = json.Unmarshal(body, &view)
	for _, member := range view.Members {
		if member.State != "up" {
			member.Node = ""
		}
		names = append(names, member.Node)
	}
	return names, err
}

// unevenness says why the running nodes have not yet settled: all ready, of one mind, and with even shares.
func (c *cluster) unevenness() error {
	nodes := c.running()
	var agreed []string
	for _, n := range nodes {
		holders, err := n.holders()
		if err != nil {
			return err
		} else if agreed != nil && !slices.Equal(holders, agreed) {
			return fmt.Errorf("%s sees the holders %q, and another node %q", n.name, holders, agreed)
		}
		agreed = holders
	}
	held, least := 0, c.options.members/len(nodes)
	for _, n := range nodes {
		share := len(slices.DeleteFunc(slices.Clone(agreed), func(name string) bool { return name != n.name }))
		if held += share; share < least || share > least+1 {
			return fmt.Errorf("the holders are %q", agreed)
		}
		if _, err := n.get("/readyz"); err != nil {
			return err
		}
	}
	if held != c.options.members {
		return fmt.Errorf("the holders are %q", agreed)
	}
	return nil
}

// awaitSpread waits until the running nodes are ready and hold all members in even shares.
func (c *cluster) awaitSpread() {
	c.tb.Helper()
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(patience + c.options.lease); ; <-ticker.C {
		if err := c.unevenness(); err == nil {
			break
		} else if time.Now().After(deadline) {
			c.tb.Fatalf("the cluster does not settle: %v", err)
		}
	}
	c.addresses = c.running()[0].addresses
}

// holder returns the node that has a member, once the cluster has settled.
func (c *cluster) holder(member int) *clusterNode {
	c.tb.Helper()
	c.awaitSpread()
	holders, err := c.running()[0].holders()
	for _, n := range c.nodes {
		if err == nil && n.name == holders[member] {
			return n
		}
	}
	c.tb.Fatalf("member %d has no node among %q: %v", member, holders, err)
	return nil
}

// besides returns a running node that is none of some.
func (c *cluster) besides(nodes ...*clusterNode) *clusterNode {
	return slices.DeleteFunc(c.running(), func(n *clusterNode) bool { return slices.Contains(nodes, n) })[0]
}

// placement knows only of hashes, and not of what the configuration spreads.
func (c *cluster) placement() *placement.Map {
	return placement.New(&configs.Config{Cluster: configs.Cluster{Members: c.options.members}})
}

// nameOn fills the %d of a pattern so that the name belongs to a member. The pattern is a client id, a
// link's name, "$queue/…" or "$share/…".
func (c *cluster) nameOn(member int, pattern string) string {
	c.tb.Helper()
	where := c.placement()
	for i := range 10_000 {
		if name := fmt.Sprintf(pattern, i); where.OfName(name) == member {
			return name
		}
	}
	c.tb.Fatalf("no name like %s belongs to member %d", pattern, member)
	return ""
}
