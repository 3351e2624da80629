package wire_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/testkit"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var entry = statestore.Entry{
	Envelope: testkit.WithAllFields(avroenv.Envelope{Topic: topicpath.MustParse("A.1.B"), Fingerprint: fingerprint.FromUint64(7)}),
	Revision: 9, Type: "B", Version: schemareg.Version{Major: 1, Minor: 2}, ExpiresAt: time.UnixMilli(5).UTC(),
}

func FuzzPage(f *testing.F) {
	f.Add(testkit.Must(wire.AppendPage(nil, statestore.Page{Entries: []statestore.Entry{entry}, Next: "n"})))
	f.Fuzz(func(t *testing.T, data []byte) {
		page, err := wire.ReadPage(data)
		if err != nil {
			return
		}
		if again := testkit.Must(wire.ReadPage(testkit.Must(wire.AppendPage(nil, page)))); !reflect.DeepEqual(again, page) {
			t.Fatalf("%+v came back as %+v", page, again)
		}
	})
}
