package external

import (
	"encoding/json"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"pontoon/internal/natstest"
)

func TestTheRoomIsFoundOnServersThatAreStillSettling(t *testing.T) {
	t.Parallel()
	const roomBytes = 1 << 30
	servers := natstest.StartWith(t, natstest.Options{Servers: 1, Config: `mappings {
  "$JS.API.STREAM.CREATE.pontoon_probe": "mock.create"
  "$JS.API.STREAM.DELETE.pontoon_probe": "mock.delete"
}`})
	// What a request that fits is answered with, before one succeeds.
	hitches := []jetstream.APIError{
		{ErrorCode: codeNoPeers, Description: "no suitable peers for placement, peer offline"},
		{ErrorCode: codeNotAvailable},
		{ErrorCode: codeStreamNameIsTaken}, // by another node's, which is gone when it is looked at
	}
	conn := operator(t, servers).Conn()
	_, err := conn.Subscribe("mock.delete", func(m *nats.Msg) { _ = m.Respond([]byte("{}")) })
	check(t, err)
	_, err = conn.Subscribe("mock.create", func(m *nats.Msg) {
		var answer struct {
			Config jetstream.StreamConfig
			Error  *jetstream.APIError
		}
		if err := json.Unmarshal(m.Data, &answer.Config); err != nil {
			t.Error(err)
		} else if answer.Config.MaxBytes > roomBytes {
			answer.Error = &jetstream.APIError{ErrorCode: codeNoPeers, Description: "no suitable peers for placement, peer offline, insufficient storage"}
		} else if len(hitches) > 0 {
			answer.Error, hitches = &hitches[0], hitches[1:]
		}
		reply, _ := json.Marshal(answer)
		_ = m.Respond(reply)
	})
	check(t, err)
	check(t, conn.Flush())
	if found := connect(t, configOf(t, servers)).header.RoomBytes; found > roomBytes || found < roomBytes/8*7 {
		t.Errorf("found %d bytes of room, of %d", found, roomBytes)
	}
}
