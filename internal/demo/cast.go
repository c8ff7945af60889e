package demo

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"time"

	"pontoon/internal/client"
	"pontoon/internal/dial"
	"pontoon/internal/message"
)

const (
	lines  = 4
	meters = 6
	// analysisTime is what the slow application takes for a message. The sensors send 16 in that time.
	analysisTime = 2 * time.Second
)

type object = map[string]any

func subscribers(p *plant, out io.Writer) []subscriber {
	orders := orderService{out: out, failures: map[int]int{}}
	analyse := func(client.Message) error {
		p.pause(analysisTime)
		return nil
	}
	return []subscriber{
		{id: "dashboard", protocol: dial.STOMP, destination: "/topic/plant/+/temperature"},
		{id: "billing", protocol: dial.STOMP, destination: "/topic/meters/#", qos: 1, durable: true, name: "readings"},
		{id: "analytics", protocol: dial.STOMP, destination: "/topic/plant/+/vibration", qos: 1, durable: true, name: "vibration", window: 1, process: analyse},
		{id: "order-service", protocol: dial.STOMP, destination: "/queue/orders", qos: 1, process: orders.process},
		{id: "archiver-1", protocol: dial.MQTT, destination: "$share/archivers/plant/#", qos: 1},
		{id: "archiver-2", protocol: dial.MQTT, destination: "$share/archivers/plant/#", qos: 1},
		{id: "pager", protocol: dial.MQTT, destination: "plant/+/alarms", qos: 2, durable: true},
		{id: "controller", protocol: dial.MQTT, destination: "plant/+/setpoint", qos: 1},
	}
}

func publishers() []*publisher {
	all := []*publisher{
		{id: "kiosk-1", protocol: dial.MQTT, topic: "shop/kiosk-1/orders", qos: 1, every: time.Second, body: nthOrder},
		{id: "safety-plc", protocol: dial.MQTT, topic: "plant/line-2/alarms", qos: 2, every: 8 * time.Second, body: func(int) any {
			return object{"alarm": oneOf("door open", "low oil pressure", "belt slipping"), "severity": 1 + rand.IntN(4)}
		}},
		{id: "scheduler", protocol: dial.STOMP, topic: "/topic/plant/line-1/setpoint", qos: 1, retain: true, every: time.Second, body: func(n int) any {
			return object{"rpm": math.Round(wave(n, 1400, 80))}
		}},
	}
	for line := 1; line <= lines; line++ {
		site := []message.Property{{Name: "site", Value: []string{"north", "south"}[line%2]}}
		all = append(all, &publisher{
			id: fmt.Sprintf("thermometer-%d", line), protocol: dial.MQTT, topic: fmt.Sprintf("plant/line-%d/temperature", line),
			headers: site, every: 250 * time.Millisecond,
			body: func(n int) any { return object{"celsius": wave(n, 55+5*float64(line), 6)} },
		}, &publisher{
			id: fmt.Sprintf("press-%d", line), protocol: dial.MQTT, topic: fmt.Sprintf("plant/line-%d/vibration", line),
			qos: 1, headers: site, every: 500 * time.Millisecond,
			body: func(n int) any { return object{"mm_per_s": wave(n, 3, 1.5), "axis": oneOf("x", "y", "z")} },
		})
	}
	for meter := 1; meter <= meters; meter++ {
		id := fmt.Sprintf("meter-%d", meter)
		all = append(all, &publisher{
			id: id, protocol: dial.MQTT, topic: "meters/" + id + "/reading", qos: 1, retain: true, every: 3 * time.Second,
			body: func(n int) any { return object{"meter": id, "wh": 731_000*meter + 12*n, "volts": wave(n, 230, 3)} },
		})
	}
	return all
}

// wave returns the nth of a series of noisy readings, to a tenth.
func wave(n int, mean, swing float64) float64 {
	return math.Round(10*(mean+swing*(math.Sin(float64(n)/40)+(rand.Float64()-0.5)/4))) / 10
}

func oneOf(words ...string) string { return words[rand.IntN(len(words))] }
