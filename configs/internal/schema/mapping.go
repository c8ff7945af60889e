package schema

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// pair is one key of a mapping, with aliases resolved.
type pair struct {
	name       string
	key, value *yaml.Node
}

// pairCost stands for the work of a key, however short its text.
const pairCost = 32

// pairs returns each key of a mapping once. Its own keys beat merged ones (<<), and an earlier
// merge beats a later one.
func (d *document) pairs(path string, mapping *yaml.Node) []pair {
	var pairs []pair
	taken := map[string]bool{}
	visited := map[*yaml.Node]bool{} // a mapping can merge itself
	for stack := []*yaml.Node{mapping}; len(stack) > 0 && !d.exhausted(); {
		node := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if visited[node] {
			continue
		}
		visited[node] = true
		for _, p := range d.ownPairs(path, node) {
			switch {
			case p.key.ShortTag() == "!!merge":
				stack = d.pushMerged(stack, path, p)
			case !taken[p.name]:
				taken[p.name] = true
				pairs = append(pairs, p)
			}
		}
	}
	return pairs
}

func (d *document) ownPairs(path string, mapping *yaml.Node) []pair {
	var pairs []pair
	lines := map[string]int{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		name := resolve(key).Value
		d.spentBytes += pairCost + len(name)
		switch first, repeated := lines[name]; {
		case resolve(key).Kind != yaml.ScalarNode:
			d.report.Add(d.origin(key), path, fmt.Errorf("a key must be a name, not %s", describe(resolve(key))))
		case repeated:
			d.report.Add(d.origin(key), join(path, printable(name)), fmt.Errorf("repeated key; it is first on line %d", first))
		default:
			lines[name] = key.Line
			pairs = append(pairs, pair{name, key, resolve(mapping.Content[i+1])})
		}
	}
	return pairs
}

func (d *document) pushMerged(stack []*yaml.Node, path string, merge pair) []*yaml.Node {
	sources := []*yaml.Node{merge.value}
	if merge.value.Kind == yaml.SequenceNode {
		sources = merge.value.Content
	}
	d.spentBytes += pairCost * len(sources)
	for i := len(sources) - 1; i >= 0; i-- {
		source := resolve(sources[i])
		if source.Kind != yaml.MappingNode {
			d.report.Add(d.origin(merge.key), join(path, "<<"), errors.New("can merge only keys and values, as in <<: *anchor"))
			break
		}
		stack = append(stack, source)
	}
	return stack
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
