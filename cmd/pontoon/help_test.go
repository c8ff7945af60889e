package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func allCommands(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		all = append(all, allCommands(child)...)
	}
	return all
}

// callsIn returns the arguments of each call of pontoon in a shell script.
func callsIn(t *testing.T, script string) (calls [][]string) {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "example")
	if err != nil {
		t.Fatal(err)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, isCall := node.(*syntax.CallExpr)
		if !isCall || len(call.Args) == 0 || call.Args[0].Lit() != "pontoon" {
			return true
		}
		var args []string
		for _, word := range call.Args[1:] {
			arg, err := expand.Literal(nil, word)
			if err != nil {
				arg = "the-output-of-a-command"
			}
			args = append(args, arg)
		}
		calls = append(calls, args)
		return true
	})
	return calls
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, command := range allCommands(rootCommand()) {
		t.Run(command.CommandPath(), func(t *testing.T) {
			shown := false
			for _, args := range callsIn(t, command.Example) {
				called, rest, err := rootCommand().Find(args)
				if err == nil {
					err = called.ParseFlags(rest)
				}
				if err == nil {
					err = called.ValidateArgs(called.Flags().Args())
				}
				if err != nil {
					t.Errorf("%q: %v", args, err)
				}
				shown = shown || strings.HasPrefix(called.CommandPath()+" ", command.CommandPath()+" ")
			}
			if !shown {
				t.Error("no example shows it")
			}
		})
	}
}

func TestEveryCommandIsUnderAHeading(t *testing.T) {
	help, err := run("--help")
	if err != nil || strings.Contains(help, "Additional Commands") || !strings.Contains(help, "Run a gateway:\n  check") {
		t.Errorf("%v\n%s", err, help)
	}
}

func TestEveryFlagThatTakesAFileCompletesOne(t *testing.T) {
	for _, command := range allCommands(rootCommand()) {
		for line := range strings.Lines(command.LocalFlags().FlagUsages()) {
			_, usage, _ := strings.Cut(line, "--")
			if words := strings.Fields(usage); len(words) > 1 && slices.Contains([]string{"file", "directory"}, words[1]) {
				if _, has := command.GetFlagCompletionFunc(words[0]); !has {
					t.Errorf("%s --%s completes nothing", command.CommandPath(), words[0])
				}
			}
		}
	}
}
