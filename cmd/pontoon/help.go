package main

import (
	"slices"

	"github.com/spf13/cobra"
)

// commandGroups are the headings of the top-level help.
var commandGroups = []struct {
	title    string
	commands []string
}{
	{"Run a gateway:", []string{"serve", "demo", "check", "schema", "passwd", "store"}},
	{"Find out where a message goes:", []string{"trace", "explain", "subs", "queues", "dlq"}},
	{"Operate a running gateway:", []string{"status", "health", "clients", "links", "pause", "resume", "reload"}},
	{"Be a client of any server:", []string{"pub", "sub", "bench"}},
	{"About this program:", []string{"version", "completion", "help"}},
}

// completionExamples load the script of each shell.
var completionExamples = map[string]string{
	"bash":       "  source <(pontoon completion bash)",
	"zsh":        "  source <(pontoon completion zsh)",
	"fish":       "  pontoon completion fish | source",
	"powershell": "  pontoon completion powershell | Out-String | Invoke-Expression",
}

// arrangeHelp adds cobra's own commands, with the examples that they lack, and puts each command under its heading.
func arrangeHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, group := range commandGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range root.Commands() {
			if slices.Contains(group.commands, command.Name()) {
				command.GroupID = group.title
			}
		}
	}
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Example = "  pontoon help dlq replay"
		case "completion":
			command.Short, command.Example = "Print the completion script of a shell", completionExamples["bash"]
			command.RunE = func(c *cobra.Command, _ []string) error { return c.Help() } // or an unknown shell would be no error
			for _, shell := range command.Commands() {
				shell.Example = completionExamples[shell.Name()]
			}
		}
	}
}
