package budget

// Reserve is Await for a writer's Deliveries, and does not block, since a writer has pings and replies
// to send meanwhile. If there is no room it keeps a place in the queue, and calls wake, which must not
// block or use the budget, when it is worth calling again. A nil account always has room.
func (a *Account) Reserve(bytes int64, wake func()) bool {
	if a == nil {
		return true
	}
	if a.request != nil && len(a.request.granted) == 0 {
		return false
	}
	if a.request = nil; a.setIfRoom(Deliveries, bytes) {
		return true
	}
	a.Set(Deliveries, 0) // what is too little is of use to others
	w := a.queue(Deliveries, bytes, wake)
	select {
	case granted := <-w.granted:
		return granted
	default:
		a.request = w
		return false
	}
}

// Withdraw gives up the place that Reserve has kept, if there is one.
func (a *Account) Withdraw() {
	if a == nil || a.request == nil {
		return
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.budget.pools[Deliveries].dismiss(a)
	a.request = nil
}

// Release gives back what Reserve has reported, but not room that it has yet to report.
func (a *Account) Release() {
	if a.request == nil {
		a.Set(Deliveries, 0)
	}
}

// Pin counts a body among Deliveries until Unpin, once however many writers hold it.
func (a *Account) Pin(body []byte) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	a.pinned = body
	if b.pins[&body[0]]++; b.pins[&body[0]] == 1 {
		b.pools[Deliveries].usedBytes.Add(int64(len(body)))
	}
}

// Unpin undoes Pin.
func (a *Account) Unpin() {
	b := a.budget
	b.mu.Lock()
	body := a.pinned
	a.pinned = nil
	if b.pins[&body[0]]--; b.pins[&body[0]] == 0 {
		delete(b.pins, &body[0])
		b.pools[Deliveries].usedBytes.Add(-int64(len(body)))
	}
	b.mu.Unlock()
	b.freed(Deliveries)
}
