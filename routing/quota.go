package routing

import (
	"pontoon/configs"
	"pontoon/internal/door"
)

// quota counts the copies that were kept under one name, in whichever backlogs. Each item has the name,
// so the count survives a restart without the messages being read.
type quota struct {
	configs.Quota // without limits if the configuration no longer has it
	load
}

func errQuotaFull(name string, b *backlog) *door.Refusal {
	return door.Refuse(door.Full, "the quota %.200q is full, so the %v has no room", name, b)
}

func (e *Engine) quota(name string) *quota {
	q := e.quotas[name]
	if q == nil {
		q = &quota{Quota: configs.Quota{Name: name}}
		e.quotas[name] = q
	}
	return q
}

func (e *Engine) loadQuotas() {
	for name, q := range e.quotas {
		q.Quota = configs.Quota{Name: name}
	}
	for _, limits := range e.options.Config.Quotas {
		e.quota(limits.Name).Quota = limits
	}
}

// isOverQuota reports whether a copy finds no room beside those that a draft has planned.
func (e *Engine) isOverQuota(d *draft, name string) bool {
	q, planned := e.quota(name), d.quotas[name]
	return q.MaxMessages > 0 && q.messages+planned.messages >= int64(q.MaxMessages) || q.MaxBytes > 0 && q.bytes+planned.bytes >= int64(q.MaxBytes)
}

func (q *quota) isNearlyFull() bool {
	isNear := func(held, limit int64) bool { return limit > 0 && float64(held) >= fillingLevel*float64(limit) }
	return isNear(q.messages, int64(q.MaxMessages)) || isNear(q.bytes, int64(q.MaxBytes))
}

func (d *draft) addToQuota(name string, messages, bytes int64) {
	if d.quotas == nil {
		d.quotas = map[string]load{}
	}
	d.quotas[name] = load{d.quotas[name].messages + messages, d.quotas[name].bytes + bytes}
}
