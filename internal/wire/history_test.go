package wire_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

func FuzzHistory(f *testing.F) {
	removed := deletion
	removed.StoredAt = entry.StoredAt
	write := func(page statestore.HistoryPage) ([]byte, error) { return wire.AppendHistory(nil, page) }
	fuzzRoundTrip(f, write, wire.ReadHistory, statestore.HistoryPage{Next: "n", Changes: []statestore.Change{
		{Kind: statestore.EventDelete, Entry: removed, Expired: true},
		{Kind: statestore.EventPut, Entry: entry, Actor: "admin"},
		{Kind: statestore.EventUnreadable, Entry: deletion, Cause: errNotFound},
	}})
}

func TestAnEntryIsReadFromItsHeadersAndItsEnvelope(t *testing.T) {
	header := http.Header{}
	wire.WriteEntryHeader(header, &entry, wire.Envelope)
	body := testkit.Must(entry.Envelope.MarshalBinary())
	wantEqual(t, testkit.Must(wire.ReadEntry(header, body)), entry)

	header.Del("Envelope-Stored-At")
	if _, err := wire.ReadEntry(header, body); err == nil {
		t.Error("an answer without its stored time was accepted")
	}
}

var noon = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)

func TestParseTime(t *testing.T) {
	nine := noon.Add(-3 * time.Hour)
	for _, text := range []string{
		"2026-01-05T09:00:00Z", "2026-01-05T10:00:00+01:00", "2026-01-05T10:00:00 01:00", "1767603600000", "3h",
	} {
		wantEqual(t, testkit.Must(wire.ParseTime(text, noon)).UTC(), nine)
	}
	for _, text := range []string{"", "yesterday", "2026-01-05", "-3h", "1767603600000000"} {
		_, err := wire.ParseTime(text, noon)
		testkit.WantError(t, err, errcode.InvalidRequest)
	}
}

func FuzzTime(f *testing.F) {
	f.Add("2026-01-05T10:00:00.5 01:00")
	f.Add("7d")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := wire.ParseTime(text, noon)
		wantCodeIfRefused(t, err)
		if err == nil && parsed.UTC().Year() <= 9999 {
			wantEqual(t, testkit.Must(wire.ParseTime(wire.FormatTime(parsed), noon)).UnixMilli(), parsed.UnixMilli())
		}
	})
}
