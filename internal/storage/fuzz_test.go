package storage_test

import (
	"errors"
	"reflect"
	"testing"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/topicpath"
)

// checkRoundTrip checks that parse either reports data as damaged, or returns a value
// that survives being written and parsed again.
func checkRoundTrip[T any](t *testing.T, data []byte, parse func([]byte) (T, error), write func(T) []byte) {
	t.Helper()
	first, err := parse(data)
	if err != nil {
		if !errors.Is(err, errcode.Damaged) {
			t.Fatalf("%q: the error %v does not blame the store", data, err)
		}
		return
	}
	second, err := parse(write(first))
	if err != nil || !reflect.DeepEqual(first, second) {
		t.Fatalf("%q parses to %+v, and that to %+v, %v", data, first, second, err)
	}
}

func FuzzParseRecord(f *testing.F) {
	for _, seed := range []string{"17 0 Pump_v1 ab12 a body", "17 99 Pump_v1 ab12 ", "0 0 a b ", "17 0 Pump_v1", ""} {
		f.Add(seed)
	}
	f.Add(string(sampleRecord.Append(nil)))
	f.Fuzz(func(t *testing.T, text string) {
		checkRoundTrip(t, []byte(text), storage.ParseRecord, func(r storage.Record) []byte { return r.Append(nil) })
	})
}

func FuzzParseChange(f *testing.F) {
	for _, seed := range []string{"17 0 Pump_v1 ab12 body", "d17", "x0000000000000017", "d", ""} {
		f.Add("Site.1.Pump", []byte(seed))
	}
	f.Add("Site.1.Pump", []byte(nil))
	f.Add("Site..Pump", []byte("d17"))
	f.Fuzz(func(t *testing.T, topic string, data []byte) {
		if len(data) == 0 {
			data = nil // The Redis engine reads an empty reply as nil.
		}
		parse := func(data []byte) (storage.Change, error) { return storage.ParseChange(topic, data) }
		checkRoundTrip(t, data, parse, func(c storage.Change) []byte { return c.Append(nil) })
	})
}

func FuzzParseDelivery(f *testing.F) {
	for _, seed := range []string{"3 10 20 30 broken 17 0 Pump_v1 ab12 body", "1 2 3 4  d17", "1 2 3 4  ", "1 2"} {
		f.Add([]byte(seed))
	}
	parse := func(data []byte) (storage.Delivery, error) {
		delivery, err := storage.ParseDelivery("Site.1.Pump", data)
		if !delivery.Topic.IsValid() { // Append needs a change, which ParseDelivery does not.
			delivery.Change = storage.Change{Topic: topicpath.MustParse("Site.1.Pump"), Removal: storage.Deleted}
		}
		return delivery, err
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		checkRoundTrip(t, data, parse, func(d storage.Delivery) []byte { return d.Append(nil) })
	})
}

func FuzzParseSequences(f *testing.F) {
	for _, seed := range []string{" p 0000000000000000007 q%20 9223372036854775807", " p", " p q", ""} {
		f.Add([]byte(seed))
	}
	parse := func(data []byte) ([]storage.Sequence, error) { return storage.ParseSequences(string(data)) }
	write := func(sequences []storage.Sequence) []byte { return []byte(storage.SequencesText(sequences)) }
	f.Fuzz(func(t *testing.T, data []byte) { checkRoundTrip(t, data, parse, write) })
}

// An accepted format record has a usable partition count, which an upgrade keeps.
func FuzzCheckFormat(f *testing.F) {
	f.Add([]byte(`{"format":1,"partitions":64}`))
	f.Add([]byte(`{"format":2,"partitions":1}`))
	f.Add([]byte(`{"format":2,"partitions":0}`))
	f.Add([]byte(`{"format":3,"partitions":{}}`))
	f.Fuzz(func(t *testing.T, record []byte) {
		partitions, err := storage.CheckFormat(record, 0)
		if err != nil {
			return
		}
		if partitions < 1 || partitions > storage.MaxPartitions {
			t.Fatalf("%q has %d partitions", record, partitions)
		}
		_, upgraded, err := storage.UpgradedFormat(record)
		if err != nil {
			t.Fatalf("%q was accepted, but cannot be upgraded: %v", record, err)
		}
		if upgraded == nil {
			return
		}
		if _, err := storage.CheckFormat(upgraded, partitions); err != nil {
			t.Fatalf("%q was upgraded to %q: %v", record, upgraded, err)
		}
	})
}

// TopicOf finds the topic in its key of either index.
func FuzzTopicOf(f *testing.F) {
	f.Add("Site.berlin.Sensor.7.Reading")
	f.Add("Site.köln-1.X")
	f.Fuzz(func(t *testing.T, text string) {
		topic, err := storage.ParseTopic(text)
		if err != nil {
			return
		}
		for _, key := range []string{topic.String(), storage.ShapeKey(topic)} {
			if got := storage.TopicOf(key); got != topic.String() {
				t.Fatalf("the key %q gives the topic %q", key, got)
			}
		}
	})
}
