package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// scrape takes samples. Labels are written as a name and then its value.
type scrape struct {
	metrics chan<- prometheus.Metric
	labels  []string
}

// with returns a scrape whose samples all have some more labels.
func (s scrape) with(labels ...string) scrape {
	return scrape{s.metrics, slices.Concat(s.labels, labels)}
}

func (s scrape) describe(name, help string) *prometheus.Desc {
	labels := prometheus.Labels{}
	for pair := range slices.Chunk(s.labels, 2) {
		labels[pair[0]] = pair[1]
	}
	return prometheus.NewDesc("pontoon_"+name, help, nil, labels)
}

func (s scrape) gauge(name, help string, value float64, labels ...string) {
	s.sample(s.with(labels...).describe(name, help), prometheus.GaugeValue, value)
}

func (s scrape) counter(name, help string, value uint64, labels ...string) {
	s.sample(s.with(labels...).describe(name, help), prometheus.CounterValue, float64(value))
}

func (s scrape) sample(desc *prometheus.Desc, kind prometheus.ValueType, value float64) {
	metric, err := prometheus.NewConstMetric(desc, kind, value)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s.metrics <- metric
}

func bit(isSet bool) float64 {
	if isSet {
		return 1
	}
	return 0
}
