package label

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "pontoon/internal/seeded"
)

// Dead letters in stores hold these.
func TestIDsKeepTheirForm(t *testing.T) {
	for got, want := range map[string]string{
		Session.ID("dev-1", "plant/+/#"):   "session.dev-1.plant,+,~23",
		Durable.ID("erp", "a.b:é"):         "durable.erp.a~2Eb~3A~C3~A9",
		User.ID("", "1", "a"):              "user..1.a",
		Queue.ID(strings.Repeat("q", 129)): "queue." + strings.Repeat("q", 64) + "~~f0886d9cc70695b46d863ebbe7eb7675",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOtherNamesHaveAnotherID(t *testing.T) {
	plain := regexp.MustCompile(`^[\w.,+~-]{1,300}$`)
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.Custom(func(t *rapid.T) string {
			return strings.Repeat("x", rapid.SampledFrom([]int{0, 0, 126, 500}).Draw(t, "length")) + rapid.StringMatching(`[a./,~2E :\n]{1,3}`).Draw(t, "end")
		})
		a, b, c, d := name.Draw(t, "a"), name.Draw(t, "b"), name.Draw(t, "c"), name.Draw(t, "d")
		id := Durable.ID(a, b)
		if !plain.MatchString(id) || (id == Durable.ID(c, d)) != (a == c && b == d) {
			t.Fatalf("the ids are %s and %s", id, Durable.ID(c, d))
		}
		if !Names(id, id) || !Names(id, a) || !Names(id, b) || Names(id, c) != (c == a || c == b) {
			t.Fatalf("%s is not known by its own names alone", id)
		}
	})
}
