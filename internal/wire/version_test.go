package wire_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemas"
	"github.com/statestored/statestored/statestore"
)

func TestAnAnswerHasTheVersionThatWasAskedFor(t *testing.T) {
	inV1 := entry
	inV1.StoredAt = time.Time{}
	inV1.WrittenBy = ""
	for asked, want := range map[string]struct {
		schema string
		entry  statestore.Entry
	}{
		"": {"Page_v1", inV1}, "1": {"Page_v1", inV1}, "newest": {"Page_v1", inV1},
		"2": {"Page_v2", entry}, "10": {"Page_v2", entry},
	} {
		version := wire.AcceptedMessages(http.Header{"Accept-Message-Version": {asked}})
		data := testkit.Must(version.AppendPage(nil, statestore.Page{Entries: []statestore.Entry{entry}}))
		fp, _, err := avroenv.ParseSingleObject(data)
		testkit.Check(t, err)
		wantEqual(t, fp, testkit.Must(fingerprint.Of(schemas.Text(want.schema))))
		wantEqual(t, testkit.Must(wire.ReadPage(data)).Entries[0], want.entry)
	}
}
