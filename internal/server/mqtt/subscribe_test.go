package mqtt_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func TestASubscriberGetsEveryCurrentValueAndThenTheChanges(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		r := newRig(t, caller.Access{})
		ops := make([]statestore.Op, 1000)
		for i := range ops {
			ops[i] = teststore.JSON(fmt.Sprintf("Site.%03d.Pump", i), rpm(i))
		}
		testkit.Must(r.store.ApplyBatch(t.Context(), ops))
		c := r.connect(hello{version: version, properties: "\x21\x00\x0A"})
		c.subscribe("Site/+/Pump", 2)
		c.want("SUBACK 01")
		for i := range ops {
			c.want(fmt.Sprintf("retained Site/%03d/Pump %s", i, rpm(i)))
			c.acknowledge()
		}
		r.put("Host.1.Pump", rpm(1))
		r.put("Site.a~2Fb~2Ec.Pump", rpm(2))
		r.delete("Site.000.Pump")
		c.want("message Site/a~2Fb.c/Pump "+rpm(2), "delete Site/000/Pump")
		r.awaitMetric("mqtt_messages_sent_total 1002")

		c.send(frame(0xA2, u16(2), c.properties(), field("Site/+/Pump"), field("Other/#")))
		c.want(c.either("UNSUBACK ", "UNSUBACK 0011"))
		r.put("Site.1.Pump", rpm(3))
		c.wantNothing()
		r.awaitMetric("watchers 0")
		r.awaitMetric("memory_used_bytes 0")
	})
}

func TestFilters(t *testing.T) {
	eachVersion(t, func(t *testing.T, version byte) {
		r := newRig(t, caller.Access{})
		for _, topic := range []string{"Site.1.Pump", "Site.1.Pump.2.Pump", "Site.1.Well.2.Pump", "Site.~2A.Pump"} {
			r.put(topic, rpm(1))
		}
		c := r.connect(hello{version: version})
		c.subscribe("Site/1/Pump/#", 0)
		c.want("SUBACK 00", "retained Site/1/Pump ", "retained Site/1/Pump/2/Pump ")
		c.subscribe("Site/*/Pump", 0)
		c.want("SUBACK 00", "retained Site/*/Pump ")
		for _, filter := range []string{"", "Site/+", "Site/#/Pump", "Site/1+/Pump", "*/1/Pump", "Site.1.Pump", "$SYS/#"} {
			c.subscribe(filter, 0)
			c.want(c.either("SUBACK 80", "SUBACK 8F"))
		}
		c.subscribe("$share/group/#", 0)
		c.want(c.either("SUBACK 80", "SUBACK 9E"))
	})
}

func TestSubscriptionOptions(t *testing.T) {
	const noLocal, retainAsPublished, retainedIfNew, noRetained = 0x04, 0x08, 0x10, 0x20
	r := newRig(t, caller.Access{})
	r.put("Site.1.Pump", rpm(1))
	c := r.connect(hello{version: v5})
	c.subscribe("Site/#", noRetained|noLocal)
	c.want("SUBACK 00")
	c.send(c.publish(1, 1, "Site/1/Pump", rpm(2)))
	c.want("PUBACK 1 00")
	r.put("Site.1.Pump", rpm(3))
	c.want("message Site/1/Pump " + rpm(3))

	c.subscribe("Site/#", retainedIfNew|retainAsPublished)
	c.send(c.publish(0, 0, "Site/1/Pump", rpm(4)))
	c.want("SUBACK 00", "retained Site/1/Pump "+rpm(4))

	c.subscribe("Site/#", 0)
	c.want("SUBACK 00", "retained Site/1/Pump "+rpm(4))
	c.subscribe("Site/+/Pump", noRetained)
	c.want("SUBACK 00")
	r.put("Site.1.Pump", rpm(5))
	c.want("message Site/1/Pump "+rpm(5), "message Site/1/Pump "+rpm(5))
	c.wantNothing()
}

func TestSubscribingAgainLosesNoDelete(t *testing.T) {
	r := newRig(t, caller.Access{})
	r.put("Site.1.Pump", rpm(1))
	c := r.connect(hello{version: v5, properties: "\x21\x00\x01"})
	c.subscribe("#", 1)
	c.want("SUBACK 01", "retained Site/1/Pump")
	r.delete("Site.1.Pump") // It waits for an acknowledgement that never comes.
	c.wantNothing()
	c.subscribe("#", 0)
	c.want("SUBACK 00", "delete Site/1/Pump")
}

func TestASlowSubscriberLearnsWhatVanished(t *testing.T) {
	r := serve(t, teststore.Bolt(t).Open(statestore.Options{ChangeLogEntries: 16}), caller.Access{})
	r.put("Site.gone.Pump", rpm(1))
	r.put("Site.kept.Pump", rpm(2))
	slow, brisk := r.connect(hello{version: v5, properties: "\x21\x00\x01"}), r.connect(hello{version: v5})
	slow.subscribe("#", 1)
	slow.want("SUBACK 01", "retained Site/gone/Pump")
	brisk.subscribe("Site/busy/#", 0)
	brisk.want("SUBACK 00")

	const writes = 100
	for i := range writes {
		r.put("Site.busy.Pump", fmt.Sprintf(`{"rpm":%d,"site":%q}`, i, strings.Repeat("x", 100_000)))
		brisk.want(fmt.Sprintf(`message Site/busy/Pump {"rpm":%d,`, i))
		if i == writes-20 {
			r.delete("Site.gone.Pump")
		}
	}
	slow.wantNothing()

	var beforeLast, last string
	for got := ""; got != "delete Site/gone/Pump"; got = slow.next() {
		if got == "closed" || got == "nothing" {
			t.Fatalf("got %s before the delete", got)
		}
		beforeLast, last = last, got
		slow.acknowledge()
	}
	// The current values have come again, so the delete was not simply replayed.
	wantPhrases(t, beforeLast, fmt.Sprintf(`Site/busy/Pump {"rpm":%d,`, writes-1))
	wantPhrases(t, last, "message Site/kept/Pump")
}

func TestAValueThatCannotBeSentIsReported(t *testing.T) {
	engine := teststore.Bolt(t)
	store := engine.Open(statestore.Options{})
	schema := teststore.Register(t, store.Registry(), teststore.Pump10)
	testkit.Must(store.Apply(t.Context(), teststore.JSON("Site.1.Pump", `{"rpm":1}`)))
	testkit.Check(t, store.Close())
	engine.TamperWithTopic(teststore.Records, "Site.1.Pump", func([]byte) []byte { return []byte("garbage") })

	r := serve(t, engine.Open(statestore.Options{}), caller.Access{})
	elsewhere := avroenv.Envelope{Topic: topicpath.MustParse("Site.2.Pump"), Fingerprint: schema, DataRef: testkit.DataRef()}
	testkit.Must(r.store.Put(t.Context(), elsewhere))
	r.put("Site.3.Pump", `{"rpm":1,"site":"`+strings.Repeat("x", 2000)+`"}`)
	r.put("Site.4.Pump", rpm(4))
	c := r.connect(hello{version: v5, properties: "\x27\x00\x00\x04\x00"})
	c.subscribe("#", 0)
	c.want("SUBACK 00")
	c.wantReport("damaged", "Site/1/Pump")
	c.wantReport("data_ref", "Site/2/Pump")
	c.wantReport("too_large", "Site/3/Pump")
	c.want("retained Site/4/Pump")

	tiny := r.connect(hello{version: v5, id: "tiny", properties: "\x27\x00\x00\x00\x40"})
	tiny.subscribe("Site/3/Pump", 0)
	tiny.want("SUBACK 95")
}
