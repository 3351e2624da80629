package generated

import (
	"os"
	"testing"

	"github.com/statestored/statestored/generated/hard"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/statestore/statestoretest"
	"github.com/statestored/statestored/topicpath"
)

// Programs depend on these names.
var (
	_ = hard.ReadingV2{Unit: hard.ReadingV2UnitDegreesF, At: hard.XLocV1{Lat: 1}}
	_ = hard.UnionsV1{All: hard.UnionsV1All{XLocV1: new(hard.XLocV1), YLocV1: &hard.YLocV1{Room: "a"}}}
	_ = hard.TypeV1{Type: 1, Température: 1, X_温度: 1, X_a_b: 1, X_aB: 1, Symbols: hard.Func_a}
	_ = hard.TreeV1{Next: new(hard.TreeV1), Link: hard.Link{To: hard.LinkTo{Long: new(int64)}}}
	_ = hard.ModeV1On
)

func TestAnOlderMinorIsReadFromAGeneratedTopic(t *testing.T) {
	server := statestoretest.New(t)
	folder := os.DirFS(os.Getenv("HARD_SCHEMAS"))
	testkit.Must(server.Store.Registry().Sync(t.Context(), folder, schemareg.SyncOptions{}))
	topic := testkit.Must(hard.ReadingsTopic("berlin", "10.0.0.7"))
	op := statestore.Op{JSON: []byte(`{"value": 1.5, "unit": "CELSIUS"}`), Version: "1.0"}
	op.Envelope.Topic = topic
	op.Envelope.Producer.ID = "sensor"
	testkit.Must(server.Client.Apply(t.Context(), op))

	entry := testkit.Must(testkit.Must(hard.BindReadingV1(server.Client)).Get(t.Context(), topic))
	if want := (hard.ReadingV1{Value: 1.5, Unit: hard.ReadingV1UnitCelsius, Note: "none"}); entry.Value != want {
		t.Errorf("got %+v, want %+v", entry.Value, want)
	}
}

func TestTopics(t *testing.T) {
	for _, c := range []struct {
		topic   topicpath.Topic
		pattern topicpath.Pattern
		want    string
	}{
		{testkit.Must(hard.ReadingsTopic("a.b", "*")), hard.ReadingsPattern(), "Site.a~2Eb.Sensor.~2A.Reading"},
		{testkit.Must(hard.X1HostTopic()), hard.X1HostPattern(), "Host.10~2E0~2E0~2E1.Mode"},
		{testkit.Must(hard.AnyThingTopic("1", "2", "A")), hard.AnyThingPattern(), "Rest.1.Append.2.A"},
		{testkit.Must(hard.AnyThingTopic_2("1", "K", "2", "A")), hard.AnyThingPattern_2(), "Any.1.K.2.A"},
		{testkit.Must(hard.TailTopic("1", "K", "a.b", "A")), hard.TailPattern(), "Tail.1.K.a~2Eb.A"},
	} {
		if c.topic.String() != c.want || !c.pattern.Match(c.topic) {
			t.Errorf("got %s and %s, want %s", c.topic, c.pattern, c.want)
		}
	}
}

func TestASchemaWithoutValuesBinds(t *testing.T) {
	testkit.Must(hard.BindEndlessV1(statestoretest.New(t).Client))
}
