package bench

import (
	"encoding/binary"
	"net"
	"sync"
	"testing"

	"pontoon/internal/mqtt/packet"
)

// fault says what a fake server does with a message: how it answers, and which messages it delivers.
type fault func(s sequence) (answer packet.Code, deliver []sequence)

// noAnswer, as a fault's answer, leaves the publisher waiting.
const noAnswer packet.Code = 0xFF

// fakeServer is an MQTT 5 server for one publisher and one subscriber.
type fakeServer struct {
	url   string
	fault fault

	mu         sync.Mutex
	subscriber net.Conn
	bodies     map[sequence][]byte
	sessions   map[string]bool // whether each is durable
}

// listen serves each connection until the test ends, and returns the address.
func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			running.Go(func() {
				serve(conn)
				_ = conn.Close()
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

func startFake(t *testing.T, f fault) *fakeServer {
	s := &fakeServer{fault: f, bodies: map[sequence][]byte{}, sessions: map[string]bool{}}
	s.url = "mqtt://" + listen(t, func(conn net.Conn) {
		decoder := packet.Decoder{MaxProperties: 10, MaxPropertyBytes: 1000}
		var input []byte
		for buffer := make([]byte, 4096); ; {
			raw, size, err := decoder.Split(input, packet.MaxBytes, "")
			if err == nil && size == 0 {
				n, err := conn.Read(buffer)
				if input = append(input, buffer[:n]...); err != nil {
					return
				}
				continue
			} else if raw.Type == packet.TypeDisconnect {
				return
			} else if err == nil {
				err = s.handle(conn, &decoder, raw)
			}
			if input = input[size:]; err != nil {
				t.Errorf("the client sent a bad packet: %v", err)
				return
			}
		}
	})
	return s
}

func (s *fakeServer) handle(conn net.Conn, decoder *packet.Decoder, raw packet.Raw) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	encoder := packet.Encoder{Version: packet.V5, MaxBytes: packet.MaxBytes}
	switch raw.Type {
	case packet.TypeConnect:
		connect, err := decoder.Connect(raw)
		if err != nil {
			return err
		}
		s.sessions[connect.ClientID] = !connect.CleanStart
		_, _ = conn.Write(encoder.Connack(nil, false, packet.Success, nil, ""))
	case packet.TypeSubscribe:
		s.subscriber = conn
		_, _ = conn.Write(encoder.Suback(nil, packet.TypeSuback, 1, []byte{2}, ""))
	case packet.TypePublish:
		var p packet.Publish
		if err := decoder.Publish(raw, &p); err != nil {
			return err
		}
		number := sequence(binary.BigEndian.Uint64(p.Payload))
		s.bodies[number] = p.Payload
		answer, deliver := s.fault(number)
		for _, d := range deliver {
			head := encoder.Publish(nil, &packet.Delivery{Topic: string(p.Topic), PayloadBytes: len(s.bodies[d])})
			_, _ = s.subscriber.Write(append(head, s.bodies[d]...))
		}
		if p.QoS > 0 && answer != noAnswer {
			_, _ = conn.Write(encoder.Ack(nil, packet.TypePuback, p.ID, answer, "it is full"))
		}
	}
	return nil
}
