package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// MQTT has the metrics that only the MQTT listener needs. Its packets are counted as requests.
type MQTT struct {
	// Connections is the number of clients whose CONNECT was accepted.
	Connections prometheus.Gauge
	// Sent counts the values and deletes that were sent to subscribers.
	Sent prometheus.Counter
	// Disconnects counts the connections that have ended. Its one label is the reason.
	Disconnects *prometheus.CounterVec
}

func newMQTT(factory promauto.Factory) *MQTT {
	return &MQTT{
		Connections: factory.NewGauge(prometheus.GaugeOpts{
			Name: "mqtt_connections", Help: "Connected MQTT clients.",
		}),
		Sent: factory.NewCounter(prometheus.CounterOpts{
			Name: "mqtt_messages_sent_total", Help: "Values and deletes sent to MQTT subscribers.",
		}),
		Disconnects: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "mqtt_disconnects_total", Help: "MQTT connections that have ended.",
		}, []string{"reason"}),
	}
}
