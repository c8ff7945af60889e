package auth

import (
	"context"
	"crypto/hmac"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"pontoon/configs"
	"pontoon/internal/auth/password"
	"pontoon/internal/auth/source"
)

// accounts are the users whose hashes the gateway holds. A nil one has none.
type accounts struct {
	byName map[string]*account
	all    []*account
}

type account struct {
	hash password.Hash
	// verified stands for the password that last matched, so that it costs no second hash.
	verified atomic.Pointer[digest]
}

func loadAccounts(config *configs.Config, previous *accounts) (*accounts, error) {
	loaded := &accounts{byName: map[string]*account{}}
	add := func(user string, hash password.Hash) {
		entry := &account{hash: hash}
		if previous.holds(user, hash.Text()) {
			entry.verified.Store(previous.find(user).verified.Load())
		}
		loaded.byName[user], loaded.all = entry, append(loaded.all, entry)
	}
	for i, user := range config.Auth.Users.Items() {
		if user.PasswordHash == "" {
			continue
		}
		hash, err := password.Parse(user.PasswordHash)
		if err != nil {
			return nil, config.Problem(fmt.Sprintf("auth.users[%d].password_hash", i), err)
		}
		add(user.Name, hash)
	}
	path := config.Auth.UsersFile
	if path == "" {
		if len(loaded.all) == 0 {
			return nil, nil
		}
		return loaded, nil
	}
	data, err := source.ReadFile(path, password.MaxFileBytes)
	if err != nil {
		return nil, config.Problem("auth.users_file", err)
	}
	entries, problems := password.ParseFile(path, string(data))
	for _, entry := range entries {
		if loaded.has(entry.User) {
			problems = append(problems, fmt.Errorf("%s:%d: the user %q also has a password_hash in auth.users", path, entry.Line, entry.User))
		}
		add(entry.User, entry.Hash)
	}
	for i, problem := range problems {
		problems[i] = config.Problem("auth.users_file", problem)
	}
	return loaded, errors.Join(problems...)
}

func (a *accounts) find(user string) *account {
	if a == nil {
		return nil
	}
	return a.byName[user]
}

func (a *accounts) has(user string) bool { return a.find(user) != nil }

func (a *accounts) holds(user, hash string) bool {
	found := a.find(user)
	return found != nil && found.hash.Text() == hash
}

func (a *account) remembers(given digest) bool {
	verified := a.verified.Load()
	return verified != nil && hmac.Equal(verified[:], given[:])
}

func (l *Logins) checkPassword(ctx context.Context, user, secret string) (Login, error) {
	if l.accounts == nil || len(l.accounts.all) == 0 {
		return Login{}, source.ErrWrongPassword
	}
	// An unknown name is always hashed like one and the same real user, so that time does not tell them apart.
	pick, given := l.digestOf(user), l.digestOf(user, secret)
	entry, known := l.accounts.byName[user]
	if !known {
		entry = l.accounts.all[binary.BigEndian.Uint64(pick[:])%uint64(len(l.accounts.all))]
	}
	if !entry.remembers(given) {
		if err := l.hashing.Take(ctx); err != nil {
			return Login{}, err
		}
		defer l.hashing.Release()
		// Another client may have shown the same password during the wait.
		if matches := entry.remembers(given) || entry.hash.Matches(secret); !matches || !known {
			return Login{}, source.ErrWrongPassword
		}
		entry.verified.Store(&given)
	}
	return Login{User: user, method: byPassword, hash: entry.hash.Text()}, nil
}
