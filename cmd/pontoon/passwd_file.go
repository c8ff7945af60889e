package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"pontoon/internal/auth/password"
	"pontoon/internal/auth/source"
)

// editUsersFile sets a user's hash or, if that is empty, removes the user.
func editUsersFile(path, user, hash string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	unlock, err := lockUsersDirectory(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer unlock()
	data, err := source.ReadFile(path, password.MaxFileBytes)
	if err != nil && (hash == "" || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	text, found := password.Edit(string(data), user, hash)
	if hash == "" && !found {
		return fmt.Errorf("%s has no user %q", path, user)
	}
	return replaceUsersFile(path, text)
}

// replaceUsersFile lets a gateway see the old file or the new, and never a part. A new file has
// mode 0600, and an old one keeps its mode and owner, so that the gateway can still read it.
func replaceUsersFile(path, text string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(text)
	if old, missing := os.Stat(path); missing == nil {
		err = cmp.Or(err, keepOwner(draft, old), draft.Chmod(old.Mode().Perm()))
	}
	if err = cmp.Or(err, draft.Sync(), draft.Close()); err != nil {
		return fmt.Errorf("%s is unchanged: %w", path, err)
	}
	return os.Rename(draft.Name(), path)
}
