package mqtt

import (
	"strings"
	"testing"

	"github.com/statestored/statestored/topicpath"
)

// Each id has one level, which a filter can name, and each level has one id.
func FuzzLevels(f *testing.F) {
	for _, seed := range []string{"7", "10.0.0.1", "a/b", "+#", "~", "~2F", "~7E", "~7E2F", "~7E7E23/", "~~2B", "~2f", "*", "é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseFilter(text) // It must not panic.
		if again := levelOfID(idOfLevel(text)); again != text && !strings.ContainsAny(text, "/+#") {
			t.Errorf("the level %q came back as %q", text, again)
		}
		topic, err := topicpath.New("Site", text, "Pump")
		if err != nil {
			return
		}
		name := topicName(topic)
		if again, err := parseTopic(name); again != topic || strings.ContainsAny(name, "+#") {
			t.Errorf("%s became %q, and then %s, %v", topic, name, again, err)
		}
		if selected, err := parseFilter(name); err != nil || selected.watched.String() != topic.String() {
			t.Errorf("the filter %q selects %v, %v", name, selected, err)
		}
	})
}
