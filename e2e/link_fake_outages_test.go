package e2e

import (
	"strconv"
	"strings"
	"testing"
)

func TestAnERRORAboutAnOutageUsesUpNoRetry(t *testing.T) {
	t.Parallel()
	f := linkNewSTOMPFake(t, "redelivery_limit: 0, "+linkOnlyUp, "")
	mqttConnect(t, f.g, mqttHello{}).send("up/1", 1, "alone")
	for _, text := range []string{"broker restarting", "Sends are not allowed during maintenance", ""} {
		c, _ := f.next()
		if sent := linkWelcome(c).expect("SEND"); text == "" {
			artemisConfirm(c, sent)
		} else {
			c.write("ERROR", "", "message:"+text)
		}
	}
	linkAwait(f.g, "backlog:0", "sent:1", "refused:0")
	f.g.admin(t).deadLetters("#")
}

func TestAPeerThatDiesWhileItIsNotReadIsNoticed(t *testing.T) {
	t.Parallel()
	for _, beats := range []string{"0,0", "0,100"} {
		t.Run("heart-beat "+beats, func(t *testing.T) {
			t.Parallel()
			f := linkNewSTOMPFake(t, `heartbeat: 100ms, in: [{from: "~down"}]`, `topics: [{topic: down, no_subscribers: refuse}]`)
			f.acceptAs("1.2", "version:1.2", "heart-beat:"+beats)
			artemisConfirm(f.stompClient, f.expect("SUBSCRIBE"))
			deliver := func(id int, body string) {
				f.write("MESSAGE", body, "destination:/topic/down", "message-id:"+strconv.Itoa(id), "persistent:true")
			}
			for id := range 64 {
				deliver(id, strings.Repeat("x", 512<<10))
			}
			linkAwait(f.g, "state:connected", "held:64")
			deliver(64, "one more than it takes")
			opsCheck(t, f.socket.Close())
			linkAwait(f.g, "state:disconnected", "held:0")
		})
	}
}

func TestAnIgnoredMessageIsAcknowledgedInItsTurn(t *testing.T) {
	t.Parallel()
	f := linkNewFake(t, linkMQTT5, linkUpAndDown)
	f.accept()
	f.grant("down/#", 2)
	var publishes []string
	for i, topic := range []string{"down/1", "unwanted", "down/2", "unwanted"} {
		publishes = append(publishes, mqttMessage{topic: topic, qos: 1, id: i + 1}.encode(mqtt5))
	}
	f.write(publishes...)
	for i := range publishes {
		mqttEqual(t, "the id of the PUBACK", f.next(mqttPUBACK).id, i+1)
	}
}
