package mqtt_test

import (
	"testing"

	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

func TestAWillMayDeleteOnlyWhatItsTokenMay(t *testing.T) {
	tokens := teststore.NewTokens(t)
	r := newRig(t, tokens.Access)
	for _, def := range []schemareg.Definition{
		{Name: "one", Pattern: topicpath.MustParsePattern("One.*.Pump"), Producer: "{One}"},
		{Name: "list", Pattern: topicpath.MustParsePattern("List.*.Pump"), Producers: []string{"{List}", "operator"}},
		{Name: "anyone", Pattern: topicpath.MustParsePattern("Anyone.*.Pump"), Producers: []string{"*"}},
	} {
		_, err := r.store.Registry().DefineWithReport(t.Context(), def)
		testkit.Check(t, err)
	}
	token := tokens.For("a", "write:>", "delegate:One.delegated.>")
	for topic, reason := range map[string]string{
		"One/a/Pump": "00", "One/b/Pump": "87", "One/*/Pump": "87", "One/delegated/Pump": "00",
		"List/a/Pump": "00", "List/b/Pump": "87", "List/*/Pump": "87",
		"Anyone/b/Pump": "00", "Undefined/b/Pump": "00",
	} {
		c := r.dial(hello{version: v5, token: token, willTopic: topic})
		wantPhrases(t, topic+": "+c.next(), "CONNACK "+reason)
	}
}

func TestASubscriberLearnsThatAHeartbeatHasExpired(t *testing.T) {
	const expiresInOneSecond = "\x02\x00\x00\x00\x01"
	r := newRig(t, caller.Access{})
	watcher, device := r.connect(hello{version: v311}), r.connect(hello{version: v5})
	watcher.subscribe("Site/+/Pump", 0)
	watcher.want("SUBACK 00")
	device.send(device.publish(0, 0, "Site/1/Pump", rpm(1), expiresInOneSecond))
	watcher.want("message Site/1/Pump "+rpm(1), "delete Site/1/Pump")
}
