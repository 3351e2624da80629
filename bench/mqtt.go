package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// idleConnections is how many MQTT clients the group "idle" connects.
const idleConnections = 5000

// measureMQTT compares QoS 1 publishes with HTTP PUTs of the same JSON to the same server, on both engines.
func measureMQTT(r *rig) {
	body := must(json.Marshal(sample))
	onRedis, putsOnRedis := r.publishesAndPuts("Redis", r.startRedisStore(), body)
	onFile, putsOnFile := r.publishesAndPuts("file", filepath.Join(r.newDir(), "store.db"), body)
	mosquitto := r.publishes("Mosquitto", r.startMosquitto(), body)

	r.race("QoS 1 publish, 64 clients", perSecond,
		onRedis.against(putsOnRedis.name), putsOnRedis, onFile.against(putsOnFile.name), putsOnFile, mosquitto)
}

// publishesAndPuts starts a server on a store, and returns an entrant for each of its two protocols.
func (r *rig) publishesAndPuts(engine, store string, body []byte) (publishes, puts entrant) {
	const path = "/v1/state/" + topicFormat
	mqttAddr := freeAddr()
	url := r.startStatestored(store, "--mqtt-listen", mqttAddr)
	r.connect(url) // to register the schema

	web := httpServer{"HTTP PUT, " + engine, url, path, path}
	publishes = r.publishes("MQTT, "+engine, mqttAddr, body)
	web.checkValues(body) // MQTT 3.1.1 also acknowledges a publish that it refuses.
	return publishes, r.wrk(web, http.MethodPut, body)
}

// publishes fills every topic with a body, and returns an entrant whose clients go on to publish it.
// Each client has its own connection, and waits for the acknowledgement before it publishes again.
func (r *rig) publishes(name, addr string, body []byte) entrant {
	var clients []*mqttClient
	for caller := range manyCallers {
		clients = append(clients, r.connectMQTT(addr, caller, nil))
	}
	names := make([]string, topicCount)
	forEachTopic(topicCount, func(topic int) error {
		names[topic] = mqttTopic(topic)
		return clients[topic%manyCallers].publish(names[topic], body)
	})
	return entrant{name: name, turn: func() score {
		return callForOneTurn(manyCallers, func(caller int) error {
			return clients[caller].publish(names[busyLoad.randomTopic(caller)], body)
		})
	}}
}

func mqttTopic(topic int) string { return strings.ReplaceAll(topics[topic].String(), ".", "/") }

// mosquittoConfig is a format that takes a port, a data folder and a user. Started by root, Mosquitto would
// otherwise change to a user who cannot write the folder.
const mosquittoConfig = `listener %s 127.0.0.1
allow_anonymous true
set_tcp_nodelay true
persistence true
persistence_location %s/
autosave_interval 1
user %s
`

// startMosquitto starts a broker that saves its retained messages every second.
func (r *rig) startMosquitto() (addr string) {
	addr = freeAddr()
	dir := r.newDir()
	configFile := filepath.Join(dir, "mosquitto.conf")
	config := fmt.Appendf(nil, mosquittoConfig, portOf(addr), dir, must(user.Current()).Username)
	check(os.WriteFile(configFile, config, 0o600))
	r.start(addr, exec.Command("mosquitto", "-c", configFile))
	return addr
}

// measureIdle reports the peak memory of a server with idle MQTT clients. Each turn has a new server.
func measureIdle(r *rig) {
	body := must(json.Marshal(sample))
	connected := r.idleClients("with a will", body, func(*mqttClient, string) error { return nil })
	subscribed := r.idleClients("with a will, a value and a subscription", body,
		func(c *mqttClient, topic string) error {
			if err := c.publish(topic, body); err != nil {
				return err
			}
			return c.subscribe(topic, body)
		})
	r.race("Peak memory with 5,000 idle MQTT clients", inMebibytes, connected, subscribed)
}

// idleClients returns an entrant whose clients each connect with a will, call begin with their own topic, and idle.
func (r *rig) idleClients(name string, will []byte, begin func(c *mqttClient, topic string) error) entrant {
	return entrant{name: name, turn: func() (peak score) {
		withRig(r.ctx, group{r.group, func(r *rig) {
			addr := freeAddr()
			r.connect(r.startStatestored(r.startRedisStore(), "--mqtt-listen", addr))
			server := r.newestProcess

			var clients []*mqttClient
			for topic := range idleConnections {
				clients = append(clients, r.connectMQTT(addr, topic, will))
			}
			forEachTopic(idleConnections, func(topic int) error { return begin(clients[topic], mqttTopic(topic)) })
			// The answers show that all clients are still connected.
			forEachTopic(idleConnections, func(topic int) error { return clients[topic].ping() })
			peak.result = peakMebibytes(server)
		}})
		return peak
	}}
}

// peakMebibytes returns the most resident memory that a process has had. It works only on Linux.
func peakMebibytes(process *os.Process) float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid)))
	kibibytes := regexp.MustCompile(`VmHWM:(.*) kB`).FindSubmatch(status)[1]
	return must(strconv.ParseFloat(string(bytes.TrimSpace(kibibytes)), 64)) / 1024
}
