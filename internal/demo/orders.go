package demo

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"

	"pontoon/internal/client"
)

const (
	firstOrder = 1001
	// The second order is for a product that is not in the catalogue, and so is one in every poisonEvery after it.
	poisonEvery    = 60
	unknownProduct = "valve-x9"
	// deliveries is one more than the queue's redelivery_limit.
	deliveries = 3
	// maxRemembered is as many as the dead-letter queue holds.
	maxRemembered = 1000
)

type order struct {
	Number   int    `json:"order"`
	Product  string `json:"product"`
	Quantity int    `json:"quantity"`
	Note     string `json:"note,omitempty"`
}

func nthOrder(n int) any {
	o := order{Number: firstOrder + n, Product: oneOf("bearing-22", "gasket-m8", "belt-1200", "filter-f7"), Quantity: 1 + rand.IntN(12)}
	if n%poisonEvery == 1 {
		o.Product, o.Note = unknownProduct, "not yet in the catalogue"
	}
	return o
}

// orderService fails an order for an unknown product until the gateway gives up on it. By then the
// catalogue has been put right, so a replay succeeds. What is not an order fails every time.
type orderService struct {
	out      io.Writer
	failures map[int]int // by order number
}

func (s *orderService) process(m client.Message) error {
	var o order
	if json.Unmarshal(m.Body, &o) != nil {
		return client.ErrNack
	} else if o.Product != unknownProduct {
		return nil
	}
	if s.failures[o.Number] < deliveries {
		if len(s.failures) > maxRemembered {
			clear(s.failures)
		}
		s.failures[o.Number]++
		return client.ErrNack
	}
	delete(s.failures, o.Number)
	_, _ = fmt.Fprintf(s.out, "order-service: order %d came back, and this time it went through\n", o.Number) // as in Run
	return nil
}
