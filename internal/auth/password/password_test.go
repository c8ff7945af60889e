package password

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/argon2"

	"pontoon/internal/auth/authtest"
)

const shaOfX = "{SHA}EfatjsUqKYSrqv18O1FlA3hcIHI="

func TestFilesOfTheRealToolsAreRead(t *testing.T) {
	for _, command := range []string{
		"mosquitto_passwd -H sha512", "mosquitto_passwd -H sha512-pbkdf2", "htpasswd -B", "htpasswd -m", "htpasswd -s",
		"htpasswd -2", "htpasswd -5", "htpasswd -2 -r 1234", "htpasswd -5 -r 5000", "htpasswd -d", "htpasswd -p",
	} {
		for _, secret := range []string{"pä$$ w:rd", strings.Repeat("long", 25)} {
			t.Run(command, func(t *testing.T) {
				words, path := strings.Fields(command), filepath.Join(t.TempDir(), "users")
				if output, err := exec.Command(authtest.Need(t, words[0]), append(words[1:], "-c", "-b", path, "ann", secret)...).CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, output)
				}
				text, _ := os.ReadFile(path)
				entries, problems := ParseFile("users", string(text))
				if words[1] == "-d" || words[1] == "-p" {
					if want := "[users:1: the password " + errNotHash.Error() + "]"; fmt.Sprint(problems) != want {
						t.Fatalf("got %v, want %s", problems, want)
					}
					return
				}
				if len(entries) != 1 {
					t.Fatalf("%s: %v", text, problems)
				}
				if hash := entries[0].Hash; !hash.Matches(secret) || hash.Matches("x"+secret) || hash.Matches("") {
					t.Errorf("%s does not match its password alone", text)
				}
			})
		}
	}
}

func argon2Hash(secret string) string {
	salt, encode := []byte("sixteen-byte-salt"), base64.RawStdEncoding.EncodeToString
	return "$argon2id$v=19$m=64,t=2,p=1$" + encode(salt) + "$" + encode(argon2.IDKey([]byte(secret), salt, 2, 64, 1, 64))
}

func TestArgon2AndNewHashesMatch(t *testing.T) {
	made, _ := New("right")
	for _, text := range []string{argon2Hash("right"), made, "$2b" + made[3:]} {
		if hash, err := Parse(text); err != nil || !hash.Matches("right") || hash.Matches("wrong") {
			t.Errorf("%s does not match its password alone: %v", text, err)
		}
	}
}

var badHashes = map[string]string{
	"$2y$31$" + strings.Repeat("a", 53):                         "cost outside",
	"$2y$10$short":                                              "damaged",
	"$7$0$c2FsdA==$" + strings.Repeat("A", 86) + "==":           "iterations outside",
	"$7$99999999999999999999$c2FsdA$" + strings.Repeat("A", 86): "iterations outside",
	"$7$101$c2FsdA==$AAAA":                                      "damaged",
	"$6$rounds=999999999$salt$" + strings.Repeat("a", 86):       "rounds outside",
	strings.Replace(argon2Hash("x"), "m=64", "m=4000000", 1):    "memory cost",
	strings.Replace(argon2Hash("x"), "p=1", "p=0", 1):           "parallelism",
	"{SHA}AAAA": "damaged",
	"hunter2":   "pontoon passwd",
}

func TestBadHashesAreRefusedWithoutBeingRepeated(t *testing.T) {
	for text, want := range badHashes {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), text) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestFileProblemsNameTheirLines(t *testing.T) {
	entries, problems := ParseFile("f", "\uFEFFann:"+shaOfX+"\r\n\r\n # note\nbob smith:"+shaOfX+":comment\nann:"+shaOfX+"\nsecret\n:"+shaOfX)
	if len(entries) != 2 || entries[0].User != "ann" || entries[1].User != "bob smith" || !entries[1].Hash.Matches("x") {
		t.Errorf("got %v", entries)
	}
	want := `[f:5: the user "ann" is also on line 1 f:6: the line is not of the form user:hash f:7: the user's name is empty]`
	if fmt.Sprint(problems) != want {
		t.Errorf("got %v", problems)
	}
}

func TestEditKeepsOtherLines(t *testing.T) {
	for _, c := range []struct{ text, hash, want string }{
		{"", "H", "ann:H\n"},
		{"# ann:1\nanne:2", "H", "# ann:1\nanne:2\nann:H\n"},
		{"\uFEFFann:1\r\nbob:2\r\nann:3\r\n", "H", "\uFEFFann:H\r\nbob:2\r\n"},
		{"bob:2\nann:1\n\n", "", "bob:2\n\n"},
	} {
		if got, _ := Edit(c.text, "ann", c.hash); got != c.want {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}

func FuzzParseFile(f *testing.F) {
	for text := range badHashes {
		f.Add("ann:" + text + "\r\nbob:" + shaOfX)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text, _ = Edit(text, "ann", shaOfX)
		entries, problems := ParseFile("f", text)
		for _, entry := range entries {
			if entry.User == "ann" && entry.Hash.Matches("x") {
				return
			}
		}
		if len(problems) < maxProblems {
			t.Errorf("the user who was set is not in %q", text)
		}
	})
}
