package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const tlsTokenUser = "IMA_OAUTH_ACCESS_TOKEN"

// tlsTokenSource takes each token as its user's name. Those that start with "slow" are announced on
// asked, and wait until answer is closed. The token "brief" lasts for three seconds.
type tlsTokenSource struct {
	keys          string // of auth
	asked, answer chan struct{}
}

func tlsStartTokenSource(t *testing.T) *tlsTokenSource {
	s := &tlsTokenSource{asked: make(chan struct{}, 1000), answer: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, expires := r.FormValue("token"), time.Now().Add(time.Hour)
		if token == "brief" {
			expires = time.Now().Add(3 * time.Second)
		} else if strings.HasPrefix(token, "slow") {
			s.asked <- struct{}{}
			select {
			case <-s.answer:
			case <-t.Context().Done():
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"active": true, "aud": "pontoon", "sub": %q, "exp": %d}`, token, expires.Unix())
	}))
	t.Cleanup(server.Close)
	s.keys = fmt.Sprintf("timeout: 10m, clock_skew: 0s, oauth: {introspection_url: %q, audience: pontoon}", server.URL)
	return s
}

func TestTheVerifiedUserNamesDurableSubscriptionsUntilItsLoginExpires(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "auth: {"+tlsStartTokenSource(t).keys+"}\n")
	brief := mqttConnect(t, g, mqttHello{user: tlsTokenUser, password: "brief"})
	subscribe := func(token string) *stompClient {
		return stompConnect(t, g, "login:"+tlsTokenUser, "passcode:"+token).subscribe("s", "/topic/t", "durable:true", "auto-delete:false")
	}
	ann, bob := subscribe("ann"), subscribe("bob")
	ann.send("/topic/t", "for both", "persistent:true")
	ann.message("for both")
	bob.message("for both")
	brief.dismissed(0x87, "expired")
}

func TestALoginThatSpansAReloadIsReviewed(t *testing.T) {
	t.Parallel()
	source := tlsStartTokenSource(t)
	g := startGateway(t, "auth: {anonymous: true, "+source.keys+"}\n")
	witness := mqttConnect(t, g, mqttHello{user: tlsTokenUser, password: "quick"})
	slow := mqttKnock(t, g, mqttHello{user: tlsTokenUser, password: "slow"})
	<-source.asked
	g.writeConfig("auth: {anonymous: true}\n")
	_ = g.Process.Signal(syscall.SIGHUP)
	witness.dismissed(0x87, "")
	close(source.answer)
	mqttWantReason(t, slow.next(mqttCONNACK), 0x87, "")
}

func TestSlowLoginsHoldUpNeitherOtherClientsNorTheStop(t *testing.T) {
	t.Parallel()
	source := tlsStartTokenSource(t)
	g := startGateway(t, "limits: {max_memory: 1MiB}\nauth: {anonymous: true, "+source.keys+"}\n")
	for i := range 100 { // there is room for 64
		mqttKnock(t, g, mqttHello{user: tlsTokenUser, password: "slow" + strconv.Itoa(i)})
	}
	mqttConnect(t, g, mqttHello{})
	g.awaitOutput(t, "too many logins")
	g.stop()
}
