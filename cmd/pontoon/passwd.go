package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"pontoon/internal/auth/password"
)

func passwdCommand() *cobra.Command {
	var remove bool
	command := &cobra.Command{
		Use:   "passwd [FILE USER]",
		Short: "Hash a password, or set one in a users file",
		Long: "Reads a password, at a prompt or as one line of standard input, and prints its bcrypt hash for password_hash.\n" +
			"With FILE and USER it adds or changes that user's line in a users file instead.\n" +
			"A password of more than 72 bytes is refused, since bcrypt would ignore the rest.",
		Example:           "  pontoon passwd\n  pontoon passwd users.txt erp\n  pontoon passwd users.txt erp --delete",
		ValidArgsFunction: inTurn(completeFile),
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 2 || len(args) == 0 && !remove {
				return nil
			}
			return fmt.Errorf("usage: %s\nThe password is never an argument: type it at the prompt, or send it to standard input", command.UseLine())
		},
		RunE: func(command *cobra.Command, args []string) error {
			if remove {
				return editUsersFile(args[0], args[1], "")
			}
			if len(args) == 2 {
				if err := password.CheckUser(args[1]); err != nil {
					return err
				}
			}
			secret, err := readNewPassword(command.InOrStdin(), command.ErrOrStderr())
			if err != nil {
				return err
			}
			hash, err := password.New(secret)
			if err != nil {
				return err
			}
			if len(args) == 2 {
				return editUsersFile(args[0], args[1], hash)
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), hash)
			return err
		},
	}
	command.Flags().BoolVarP(&remove, "delete", "D", false, "remove USER from FILE")
	return command
}

func readNewPassword(in io.Reader, prompts io.Writer) (string, error) {
	if file, ok := in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		first, err := promptHidden(int(file.Fd()), prompts, "Password: ")
		if err != nil {
			return "", err
		}
		second, err := promptHidden(int(file.Fd()), prompts, "Again: ")
		if err == nil && first != second {
			err = errors.New("the two passwords differ")
		}
		return first, err
	}
	line, err := bufio.NewReader(io.LimitReader(in, password.MaxBytes)).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return "", fmt.Errorf("reading the password: %w", err)
	}
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), nil
}

// promptHidden turns the terminal's echo back on even if it is interrupted.
func promptHidden(terminal int, prompts io.Writer, prompt string) (string, error) {
	state, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	ctx, stop := untilStopped()
	defer stop()
	_, _ = fmt.Fprint(prompts, prompt)
	defer func() { _, _ = fmt.Fprintln(prompts) }()
	var typed []byte
	done := make(chan error, 1)
	go func() { // after an interrupt, it ends with the process
		var err error
		typed, err = term.ReadPassword(terminal)
		done <- err
	}()
	select {
	case err := <-done:
		return string(typed), err
	case <-ctx.Done():
		return "", errors.Join(errors.New("interrupted"), term.Restore(terminal, state))
	}
}
