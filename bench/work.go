package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hamba/avro/v2"

	"github.com/statestored/statestored/topicpath"
)

const topicCount, sensorsPerSite = 10_000, 100

const schemaText = `{"type":"record","name":"Device_v1","namespace":"fleet","fields":[
{"name":"id","type":"string"},{"name":"name","type":"string"},{"name":"firmware","type":"string"},
{"name":"seen_at","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"uptime","type":"long"},{"name":"rssi","type":"int"},
{"name":"celsius","type":"double"},{"name":"battery","type":"float"},{"name":"online","type":"boolean"},
{"name":"mode","type":{"type":"enum","name":"Mode","symbols":["IDLE","ACTIVE","FAULT"]}},
{"name":"note","type":["null","string"]},{"name":"tags","type":{"type":"array","items":"string"}}]}`

// A device is 12 fields, and about 200 bytes in Avro.
type device struct {
	ID       string    `avro:"id" json:"id"`
	Name     string    `avro:"name" json:"name"`
	Firmware string    `avro:"firmware" json:"firmware"`
	SeenAt   time.Time `avro:"seen_at" json:"seen_at"`
	Uptime   int64     `avro:"uptime" json:"uptime"` // differs between the writes of a topic
	RSSI     int32     `avro:"rssi" json:"rssi"`     // is the topic's number
	Celsius  float64   `avro:"celsius" json:"celsius"`
	Battery  float32   `avro:"battery" json:"battery"`
	Online   bool      `avro:"online" json:"online"`
	Mode     string    `avro:"mode" json:"mode"`
	Note     *string   `avro:"note" json:"note"`
	Tags     []string  `avro:"tags" json:"tags"`
}

var sample = device{
	ID: "6f1c2a9e-44b7-4d0e-9a53-0c8e7b1d2f64", Name: "Cold room 4, north wall sensor", Firmware: "2.14.3+build.5821",
	SeenAt: time.UnixMilli(1715938200250).UTC(), Celsius: 4.25, Battery: 0.87, Online: true, Mode: "ACTIVE",
	Note: new("Recalibrated after the door seal was replaced"), Tags: []string{"refrigeration", "critical", "building-b"},
}

func valueOf(topic int, uptime int64) device {
	d := sample
	d.RSSI, d.Uptime = int32(topic), uptime
	return d
}

func (d *device) check(topic int) error {
	if int(d.RSSI) != topic || d.ID != sample.ID || !d.SeenAt.Equal(sample.SeenAt) || *d.Note != *sample.Note || !slices.Equal(d.Tags, sample.Tags) {
		return fmt.Errorf("topic %d holds %+v", topic, d)
	}
	return nil
}

// The peers store the same Avro, by the library that our typed client uses.
var schema = avro.MustParse(schemaText)

func encode(d *device) []byte { return must(avro.Marshal(schema, d)) }

func decode(data []byte, err error) (d device, _ error) {
	if err == nil {
		err = avro.Unmarshal(schema, data, &d)
	}
	return d, err
}

var topics = func() []topicpath.Topic {
	if os.Getenv(roleVariable) != "" { // A server's heap is its own.
		return nil
	}
	all := make([]topicpath.Topic, 10*topicCount)
	for i := range all {
		all[i] = topicpath.MustParse(fmt.Sprintf("Site.%d.Sensor.%d.Device", i/sensorsPerSite, i%sensorsPerSite))
	}
	return all
}()
