// Package password reads the password hashes and files of Mosquitto and htpasswd, and writes bcrypt.
// Its errors never repeat a hash, which might be a password written by mistake.
package password

import (
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/GehirnInc/crypt"
	"github.com/GehirnInc/crypt/apr1_crypt"
	"github.com/GehirnInc/crypt/md5_crypt"
	"github.com/GehirnInc/crypt/sha256_crypt"
	"github.com/GehirnInc/crypt/sha512_crypt"
	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/bcrypt"
)

const (
	// MaxBytes bounds a password, since the cost of SHA crypt grows with the square of its length.
	MaxBytes = 1024
	// maxNewBytes is as much of a password as bcrypt reads.
	maxNewBytes = 72

	// A hash cannot be interrupted, so these keep one to some seconds.
	maxBcryptCost   = 17
	maxRounds       = 5_000_000
	maxArgon2KiB    = 256 << 10
	maxArgon2Passes = 16
	maxArgon2Lanes  = 16
)

var (
	errNotHash = errors.New("is not a hash in a supported format (plain text and DES crypt are not); make one with `pontoon passwd`")
	errDamaged = errors.New("is a hash that is cut short or damaged; make a new one with `pontoon passwd`")
)

// Hash is a parsed password hash.
type Hash struct {
	text    string
	matches matcher
}

type matcher func(password []byte) bool

// Text returns the hash as it was written.
func (h Hash) Text() string { return h.text }

// Matches reports whether the hash is of this password. An empty password matches nothing.
func (h Hash) Matches(password string) bool {
	return password != "" && len(password) <= MaxBytes && h.matches([]byte(password))
}

// New returns a bcrypt hash.
func New(password string) (string, error) {
	switch {
	case password == "":
		return "", errors.New("the password is empty")
	case len(password) > maxNewBytes:
		return "", fmt.Errorf("the password is longer than %d bytes, and bcrypt would ignore the rest; choose a shorter one", maxNewBytes)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

const (
	crypt64 = `[./A-Za-z0-9]`
	std64   = `([+/A-Za-z0-9]+={0,2})`
	setting = `(?:rounds=(\d+)\$)?[^$=]{0,16})\$`
)

// Mosquitto and SHA-512 crypt both start with $6$. Mosquitto's digest ends in "==", and crypt has no "=".
var formats = []struct {
	form  *regexp.Regexp
	parse func(parts []string) (matcher, error)
}{
	{regexp.MustCompile(`^\$2[aby]\$(\d\d)\$` + crypt64 + `{53}$`), parseBcrypt},
	{regexp.MustCompile(`^\$7\$(\d+)\$` + std64 + `\$` + std64 + `$`), parsePBKDF2},
	{regexp.MustCompile(`^\$6\$` + std64 + `\$([+/A-Za-z0-9]{86}==)$`), parseSaltedSHA512},
	{regexp.MustCompile(`^(\$6\$` + setting + `(` + crypt64 + `{86})$`), cryptParser(sha512_crypt.New)},
	{regexp.MustCompile(`^(\$5\$` + setting + `(` + crypt64 + `{43})$`), cryptParser(sha256_crypt.New)},
	{regexp.MustCompile(`^(\$apr1\$()[^$]{0,8})\$(` + crypt64 + `{22})$`), cryptParser(apr1_crypt.New)},
	{regexp.MustCompile(`^(\$1\$()[^$]{0,8})\$(` + crypt64 + `{22})$`), cryptParser(md5_crypt.New)},
	{regexp.MustCompile(`^\{SHA\}` + std64 + `$`), parseSHA1},
	{regexp.MustCompile(`^\$argon2id\$v=19\$m=(\d+),t=(\d+),p=(\d+)\$` + std64 + `\$` + std64 + `$`), parseArgon2},
}

var knownPrefix = regexp.MustCompile(`^(\$(2[aby]|[1567]|apr1|argon2id)\$|\{SHA\})`)

// Parse reads a hash. Its error reads on from the hash's name.
func Parse(text string) (Hash, error) {
	for _, format := range formats {
		if parts := format.form.FindStringSubmatch(text); parts != nil {
			matches, err := format.parse(parts)
			return Hash{text, matches}, err
		}
	}
	if knownPrefix.MatchString(text) {
		return Hash{}, errDamaged
	}
	return Hash{}, errNotHash
}

func parseBcrypt(parts []string) (matcher, error) {
	_, err := bounded("bcrypt cost", parts[1], bcrypt.MinCost, maxBcryptCost)
	hash := []byte(parts[0])
	return func(password []byte) bool {
		return bcrypt.CompareHashAndPassword(hash, password[:min(len(password), maxNewBytes)]) == nil
	}, err
}

func parsePBKDF2(parts []string) (matcher, error) {
	salt, want := decode(parts[2]), decode(parts[3])
	if salt == nil || len(want) != sha512.Size {
		return nil, errDamaged
	}
	iterations, err := bounded("number of iterations", parts[1], 1, maxRounds)
	return func(password []byte) bool {
		got, err := pbkdf2.Key(sha512.New, string(password), salt, iterations, sha512.Size)
		return err == nil && equal(got, want)
	}, err
}

func parseSaltedSHA512(parts []string) (matcher, error) {
	salt, want := decode(parts[1]), decode(parts[2])
	if salt == nil {
		return nil, errDamaged
	}
	return func(password []byte) bool {
		got := sha512.Sum512(append(password, salt...))
		return equal(got[:], want)
	}, nil
}

func parseSHA1(parts []string) (matcher, error) {
	want := decode(parts[1])
	if len(want) != sha1.Size {
		return nil, errDamaged
	}
	return func(password []byte) bool {
		got := sha1.Sum(password)
		return equal(got[:], want)
	}, nil
}

// cryptParser is for forms whose parts are the setting, the rounds if any, and the digest.
func cryptParser(newCrypter func() crypt.Crypter) func([]string) (matcher, error) {
	return func(parts []string) (_ matcher, err error) {
		if parts[2] != "" {
			_, err = bounded("number of rounds", parts[2], 1000, maxRounds)
		}
		return func(password []byte) bool {
			got, err := newCrypter().Generate(password, []byte(parts[1]))
			return err == nil && equal([]byte(got[strings.LastIndexByte(got, '$')+1:]), []byte(parts[3]))
		}, err
	}
}

func parseArgon2(parts []string) (matcher, error) {
	salt, want := decode(parts[4]), decode(parts[5])
	if salt == nil || len(want) < 16 || len(want) > 128 {
		return nil, errDamaged
	}
	memory, err := bounded("memory cost in KiB", parts[1], 8, maxArgon2KiB)
	if err != nil {
		return nil, err
	}
	passes, err := bounded("number of passes", parts[2], 1, maxArgon2Passes)
	if err != nil {
		return nil, err
	}
	lanes, err := bounded("parallelism", parts[3], 1, maxArgon2Lanes)
	return func(password []byte) bool {
		return equal(argon2.IDKey(password, salt, uint32(passes), uint32(memory), uint8(lanes), uint32(len(want))), want)
	}, err
}

func bounded(what, digits string, least, most int) (int, error) {
	n, err := strconv.Atoi(digits)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("has a %s outside %d to %d", what, least, most)
	}
	return n, nil
}

// decode returns nil for what is not base64, with or without padding.
func decode(text string) []byte {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return nil
	}
	return data
}

func equal(a, b []byte) bool { return subtle.ConstantTimeCompare(a, b) == 1 }
