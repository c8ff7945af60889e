package policy

import (
	"net/netip"
	"testing"

	"pontoon/configs"
)

func messaging(entries ...configs.MessagingPolicy) *Set {
	return Compile(&configs.Config{
		Policies:  configs.Policies{Messaging: entries},
		Auth:      configs.Auth{Users: &configs.List[configs.User]{{Name: "ann", Groups: []string{"staff"}}}},
		Listeners: []configs.Listener{{Name: "meters", TLS: configs.TLS{Groups: &configs.List[string]{"certified"}}}},
	})
}

func one(values ...string) []string { return values }

func TestWhichClientsAMatchPicks(t *testing.T) {
	ann := Client{User: "ann", Groups: one("north"), ClientID: "ann-1", Address: netip.MustParseAddr("::ffff:10.1.2.3"), Protocol: "mqtt", Listener: "meters"}
	meter := Client{User: "m1", CommonName: "m1", Certified: true, Listener: "meters", Address: netip.MustParseAddr("2001:db8::1")}
	for name, test := range map[string]struct {
		match  configs.Match
		client Client
		want   bool
	}{
		"nothing picks all":                  {configs.Match{}, Client{}, true},
		"every field must fit":               {configs.Match{User: one("ann"), Protocol: one("stomp")}, ann, false},
		"one pattern is enough":              {configs.Match{User: one("bob", "a*")}, ann, true},
		"a name is whole":                    {configs.Match{User: one("an")}, ann, false},
		"any user is not nobody":             {configs.Match{User: one("*")}, Client{ClientID: "x"}, false},
		"any group is not none":              {configs.Match{Group: one("*")}, Client{User: "bob"}, false},
		"any common name needs one":          {configs.Match{CommonName: one("*")}, ann, false},
		"any client id may be none":          {configs.Match{ClientID: one("*")}, Client{}, true},
		"a group of the source":              {configs.Match{Group: one("north")}, ann, true},
		"a group of the configuration":       {configs.Match{Group: one("staff")}, ann, true},
		"a group of the listener":            {configs.Match{Group: one("certified")}, meter, true},
		"which needs a certificate":          {configs.Match{Group: one("certified")}, ann, false},
		"a variable":                         {configs.Match{ClientID: one("${UserID}-*")}, ann, true},
		"an empty variable":                  {configs.Match{ClientID: one("${UserID}")}, Client{}, false},
		"a variable that holds a glob":       {configs.Match{User: one("${ClientID}")}, Client{User: "ann", ClientID: "*"}, false},
		"a network":                          {configs.Match{Address: one("10.0.0.0/8")}, ann, true},
		"another network":                    {configs.Match{Address: one("10.2.0.0/16")}, ann, false},
		"an address by a glob":               {configs.Match{Address: one("10.1.*")}, ann, true},
		"an address in another spelling":     {configs.Match{Address: one("2001:DB8:0::1")}, meter, true},
		"an address of a client without one": {configs.Match{Address: one("*")}, Client{}, false},
	} {
		rights := messaging(configs.MessagingPolicy{Match: test.match, Topic: "#", Allow: one("publish")}).For(&test.client)
		if _, err := rights.Send("a"); (err == nil) != test.want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAValueNeverWidensAPattern(t *testing.T) {
	set := messaging(
		configs.MessagingPolicy{Topic: "${ClientID}/#", Allow: one("publish")},
		configs.MessagingPolicy{Topic: "sites/${GroupID}/${GroupID}", Allow: one("publish")},
		configs.MessagingPolicy{Queue: "of.${ClientID}.*", Allow: one("send")},
	)
	for _, test := range []struct {
		clientID, name string
		want           bool
	}{
		{"a", "a/x", true}, {"a", "a", true}, {"a", "ab/x", false}, {"", "/x", false}, {"+", "b/x", false}, {"#", "b", false},
		{"a/b", "a/b/x", false}, {"*", "*/x", false}, {"$queue", "$queue/orders", false}, {"${UserID}", "ann/x", false},
		{"a", "sites/north/north", true}, {"a", "sites/staff/staff", true}, {"a", "sites/north/staff", false}, {"a", "sites/x/x", false},
		{"a", "$queue/of.a.x/y", true}, {"*", "$queue/of.b.x", false}, {"a", "of.a.x", false},
	} {
		rights := set.For(&Client{User: "ann", Groups: one("north", "+"), ClientID: test.clientID})
		if _, err := rights.Send(test.name); (err == nil) != test.want {
			t.Errorf("client %q to %q: %v", test.clientID, test.name, err)
		}
	}
}

func TestTheFirstEntryThatCoversASubscriptionDecides(t *testing.T) {
	rights := messaging(
		configs.MessagingPolicy{Name: "secret", Topic: "plant/secret/#", Allow: one("publish")},
		configs.MessagingPolicy{Name: "open", Topic: "plant/open/#", Allow: one("subscribe")},
		configs.MessagingPolicy{Name: "plant", Topic: "plant/#", Allow: one("subscribe")},
		configs.MessagingPolicy{Name: "jobs", Queue: "jobs/#", Allow: one("browse")},
		configs.MessagingPolicy{Name: "join", Subscription: "pool*", Allow: one("receive")},
		configs.MessagingPolicy{Name: "theirs", Match: configs.Match{User: one("bob")}, Subscription: "of-${UserID}", Allow: one("control", "receive")},
	).For(&Client{User: "ann"})
	for _, test := range []struct {
		filter   string
		use      Use
		policy   string // empty if it is denied
		screened bool
	}{
		{"plant/open/+", Use{}, "open", false},
		{"plant/other", Use{}, "plant", false},
		{"plant/+/x", Use{}, "plant", true},
		{"plant/secret/x", Use{}, "", false},
		{"#", Use{}, "", false},
		{"+/open", Use{}, "", false},
		{"$queue/jobs/1", Use{Browses: true}, "jobs", false},
		{"$queue/jobs/1", Use{}, "", false},
		{"$queue/plant/open", Use{}, "", false},
		{"$share/unnamed/plant/#", Use{Creates: true}, "plant", true},
		{"$share/unnamed/other", Use{}, "", false},
		{"$share/pool1/plant/open", Use{}, "join", false},
		{"$share/pool1/plant/open", Use{Creates: true}, "", false},
		{"$share/pool1/plant/secret", Use{}, "", false},
		{"$share/of-bob/plant/open", Use{}, "", false},
	} {
		grant, err := rights.Subscribe(test.filter, test.use)
		if (err != nil) != (test.policy == "") || err == nil && (grant.Policy() != test.policy || (grant.Screen != nil) != test.screened) {
			t.Errorf("%s %+v: policy %q, screen %t, %v", test.filter, test.use, grant.Policy(), grant.Screen != nil, err)
		}
	}
}

func TestAnAbsentListAllowsAllAndAnEmptyOneNothing(t *testing.T) {
	for _, policies := range []configs.Policies{{}, {Connection: []configs.ConnectionPolicy{}}, {Messaging: []configs.MessagingPolicy{}}} {
		rights := Compile(&configs.Config{Policies: policies}).For(&Client{})
		_, sendErr := rights.Send("a")
		if (rights.Connect(true) == nil) != (policies.Connection == nil) || (sendErr == nil) != (policies.Messaging == nil) || rights.Receives("a") != (sendErr == nil) {
			t.Errorf("%#v: %v, %v", policies, rights.Connect(true), sendErr)
		}
	}
}
