package mqtt_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func TestPipelinedPublishesAreStoredAndAcknowledgedInOrder(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, e *teststore.Engine) {
		r := serve(t, e.Open(statestore.Options{Partitions: 2}), caller.Access{})
		const count = 300 // more than a connection queues
		for _, version := range []byte{v311, v5} {
			watcher, c := r.connect(hello{version: version}), r.connect(hello{version: version})
			root := fmt.Sprint("V", version)
			watcher.subscribe(root+"/0/Pump", 0)
			watcher.want("SUBACK 00")
			var packets []string
			for id := 1; id <= count; id++ {
				packets = append(packets, c.publish(1, id, fmt.Sprintf("%s/%d/Pump", root, id%5), rpm(id)))
			}
			c.send(packets...)
			for id := 1; id <= count; id++ {
				c.want(fmt.Sprintf("PUBACK %d 00", id))
				if id%5 == 0 {
					watcher.want("message " + root + "/0/Pump " + rpm(id))
				}
			}
		}
	})
}

func TestPublishesOutliveTheirConnection(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		r := newRig(t, caller.Access{})
		r.put("Site.2.Pump", rpm(2))
		c := r.connect(hello{version: version})
		c.send(c.publish(0, 0, "Host/10.0.0.1/Pump", rpm(1)), c.publish(0, 0, "Site/2/Pump", ""), frame(0xE0))
		c.want("closed")
		r.wantRPM("Host.10~2E0~2E0~2E1.Pump", 1)
		r.wantRPM("Site.2.Pump", 0)
	})
}

func TestQoS2WritesOnce(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		r := newRig(t, caller.Access{})
		c := r.connect(hello{version: version})
		c.send(c.publish(2, 7, "Site/1/Pump", rpm(1)), c.publish(2, 7, "Site/1/Pump", rpm(2)))
		c.want("PUBREC 7 00", "PUBREC 7 00")
		c.send(c.publish(2, 7, "Site/1/Pump", rpm(3)), frame(0x62, u16(7)), frame(0x62, u16(7)))
		c.want("PUBREC 7 00", "PUBCOMP 7 00", c.either("PUBCOMP 7 00", "PUBCOMP 7 92"))
		r.wantRPM("Site.1.Pump", 1)

		c.send(c.publish(2, 7, "Site/1/Pump", "bad"))
		c.want(c.either("PUBREC 7 00", "PUBREC 7 99"))
		if version == v311 {
			c.send(frame(0x62, u16(7)))
			c.want("PUBCOMP 7")
		}
		c.send(c.publish(2, 7, "Site/1/Pump", rpm(4)))
		c.want("PUBREC 7 00")
		r.wantRPM("Site.1.Pump", 4)
	})
}

func TestAnInvalidPublishIsReportedToItsOwnConnection(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		r := newRig(t, caller.Access{})
		c, other := r.connect(hello{version: version}), r.connect(hello{version: version})
		c.subscribe("$statestored/errors", 1)
		other.subscribe("$statestored/#", 1)
		c.want("SUBACK 00")
		other.want("SUBACK 00")
		for _, test := range []struct{ topic, payload, reason, code string }{
			{"Site/1/Pump", `{"rpm":"fast"}`, "99", "invalid_payload"},
			{"sensors/temperature", rpm(1), "90", "invalid_topic"},
			{"Site//Pump", rpm(1), "90", "invalid_topic"},
			{"Site.1.Part/2/Pump", rpm(1), "90", "invalid_topic"},
			{"$statestored/errors", rpm(1), "90", "invalid_topic"},
			{"Site/1/Valve", rpm(1), "83", "type_not_found"},
			{"Site/1/Pump", "\x00\x00\x00\x00\x09\x02", "83", "schema_not_found"},
		} {
			c.send(c.publish(1, 3, test.topic, test.payload), c.publish(1, 4, "Site/2/Pump", rpm(2)))
			c.want(c.either("PUBACK 3 00", "PUBACK 3 "+test.reason+" \x1F"))
			c.wantReport(`"code":"`+test.code, `"topic":"`+test.topic, `"packet_id":3`)
			c.want("PUBACK 4 00")
		}
		other.wantNothing()
		r.wantRPM("Site.1.Pump", 0)
		r.awaitMetric(`requests_total{route="MQTT PUBLISH",status="400"} 4`)
		wantPhrases(t, r.log.String(), "an MQTT publish was refused", "topic=sensors/temperature")
	})
}

func TestReasonStringsKeepToTheClientsWishes(t *testing.T) {
	r := newRig(t, caller.Access{})
	for _, wish := range []string{"\x17\x00", "\x27\x00\x00\x00\x30"} { // no problem information; 48 bytes at most
		c := r.connect(hello{version: v5, id: "a", properties: wish})
		c.send(c.publish(1, 1, "Site/1/Pump", `{"rpm":"fast"}`))
		if got := c.next(); got != "PUBACK 1 99 " {
			t.Errorf("got %q, want a refusal without a text", got)
		}
	}
}

func TestAPublishThatStorageDidNotTakeIsNotAcknowledged(t *testing.T) {
	redis := testkit.StartRedis(t)
	r := serve(t, teststore.At(t, redis.URL()).Open(statestore.Options{}), caller.Access{})
	old, current, late := r.connect(hello{version: v311}), r.connect(hello{version: v5}), r.connect(hello{version: v5})
	old.send(old.publish(1, 1, "Site/1/Pump", rpm(1)))
	old.want("PUBACK 1 00")
	redis.Kill()

	old.send(old.publish(1, 2, "Site/1/Pump", rpm(2)), old.publish(1, 3, "no topic", rpm(3)))
	current.send(current.publish(1, 1, "Site/1/Pump", rpm(4)), current.publish(0, 0, "Site/1/Pump", rpm(5)))
	late.subscribe("#", 0)
	old.want("closed")
	current.want("PUBACK 1 80")
	current.wantEnd("89")
	late.wantEnd("89")
}

func TestPayloadFormats(t *testing.T) {
	r := newRig(t, caller.Access{})
	schema := teststore.Register(t, r.store.Registry(), teststore.Pump10)
	id := testkit.Must(r.store.SchemaID(t.Context(), schema))
	envelope := avroenv.Envelope{
		Topic: topicpath.MustParse("Site.1.Pump"), Fingerprint: schema, Payload: []byte{2 * 4}, MessageID: "m",
	}
	old, c := r.connect(hello{version: v311}), r.connect(hello{version: v5})
	for i, payload := range [][]byte{
		[]byte("\xEF\xBB\xBF" + rpm(1) + "\r\n"),
		avroenv.AppendSingleObject(nil, schema, []byte{2 * 2}),
		avroenv.AppendConfluent(nil, id, []byte{2 * 3}),
		testkit.Must(envelope.MarshalBinary()),
	} {
		old.send(old.publish(1, 1, "Site/1/Pump", string(payload)))
		old.want("PUBACK 1 00")
		r.wantRPM("Site.1.Pump", i+1)
	}
	if got := r.entry("Site.1.Pump").Envelope.MessageID; got != "m" {
		t.Errorf("the envelope's message id became %q", got)
	}
	old.subscribe("$statestored/errors", 1)
	old.want("SUBACK 00")
	old.send(old.publish(1, 2, "Site/9/Pump", string(testkit.Must(envelope.MarshalBinary()))))
	old.want("PUBACK 2 00")
	old.wantReport(`the request is for the topic \"Site.9.Pump\", but its body has \"Site.1.Pump\"`)

	contentType := func(name string) string { return "\x03" + field(name) }
	c.send(
		c.publish(1, 1, "Site/2/Pump", "\x0A", contentType("application/avro"), userProperty("avro-fingerprint", schema.String())),
		c.publish(1, 2, "Site/3/Pump", rpm(6), contentType("application/json; charset=utf-8")),
		c.publish(1, 3, "Site/4/Pump", rpm(7), contentType("text/xml")),
	)
	c.want("PUBACK 1 00", "PUBACK 2 00", "PUBACK 3 99")
	r.wantRPM("Site.2.Pump", 5)
	r.wantRPM("Site.3.Pump", 6)
}

func TestPropertiesBecomeTheEnvelopeAndComeBack(t *testing.T) {
	r := newRig(t, caller.Access{})
	c := r.connect(hello{version: v5})
	const expiry, correlation = "\x02\x00\x00\x02\x58", "\x09\x00\x02c7"
	publish := c.publish(1, 1, "Site/1/Pump", `{"rpm":1}`, expiry, correlation, userProperty("unit", "a\nb"),
		userProperty("Idempotency-Key", "m1"), userProperty("Avro-Version", "1.0"),
		userProperty("Envelope-Producer", "pump-1"), userProperty("Envelope-Sequence", "5"))
	c.send(publish)
	c.want("PUBACK 1 00")
	entry := r.entry("Site.1.Pump")
	env := entry.Envelope
	got := fmt.Sprint(env.TTL, env.CorrelationID, env.Attributes, env.MessageID, env.Producer.ID, env.Sequence, entry.Version)
	if want := fmt.Sprint(10*time.Minute, "c7", map[string]string{"unit": "a\nb"}, "m1", "pump-1", 5, entry.Version); got != want || entry.Version.String() != "1.0" {
		t.Errorf("got %q in version %s, want %q", got, entry.Version, want)
	}

	c.send(publish,
		c.publish(1, 2, "Site/1/Pump", rpm(2), userProperty("Envelope-Producer", "pump-1"), userProperty("Envelope-Sequence", "5")),
		c.publish(1, 3, "Site/1/Pump", rpm(3), userProperty("If-None-Match", "*")),
		c.publish(1, 4, "Site/1/Pump", rpm(4), userProperty("a", "1"), userProperty("a", "2")),
		c.publish(1, 5, "Site/1/Pump", rpm(5), "\x02\x00\x00\x00\x00"))
	c.want("PUBACK 1 00", "PUBACK 2 83", "PUBACK 3 83", "PUBACK 4 83", "PUBACK 5 83")
	if r.entry("Site.1.Pump").Revision != entry.Revision {
		t.Error("a duplicate or a refused publish was written")
	}

	c.subscribe("#", 0, "\x0B\x2A")
	c.want("SUBACK 00", `retained Site/1/Pump {"rpm":1}`)
	wantPhrases(t, c.lastProperties, expiry[:4], correlation, userProperty("unit", "a\uFFFDb"), "\x0B\x2A", "application/json")
}

func TestLargePublishes(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		r := serve(t, teststore.Bolt(t).Open(statestore.Options{MaxEnvelope: 100 << 10}), caller.Access{})
		c := r.connect(hello{version: version})
		value := func(size int) string { return `{"rpm":1,"site":"` + strings.Repeat("x", size) + `"}` }
		c.send(c.publish(1, 1, "Site/1/Pump", value(90<<10)), c.publish(1, 2, "Site/2/Pump", value(200<<10)))
		c.want("PUBACK 1 00", c.either("PUBACK 2 00", "PUBACK 2 83"))
		r.awaitMetric("memory_used_bytes 0")
		if version == v5 {
			c.send("\x32\xFF\xFF\xFF\x7F") // It claims 256 MiB, and sends none.
			c.wantEnd("95")
			return
		}
		c.subscribe("$statestored/errors", 0)
		c.send(c.publish(1, 3, "Site/2/Pump", value(900<<10)), c.publish(1, 4, "Site/3/Pump", rpm(3)))
		c.want("SUBACK 00", "PUBACK 3 00")
		c.wantReport("too_large", "Site/2/Pump")
		c.want("PUBACK 4 00")
		r.wantRPM("Site.2.Pump", 0)
	})
}
