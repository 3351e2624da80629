package storage_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
)

var sampleRecord = storage.Record{
	Revision:    1798272000000123,
	ExpiresAt:   1798275600000,
	StoredAt:    1798271999000,
	SchemaName:  "plant.Pump_v1",
	Fingerprint: "fed8351c05a844d6",
	WrittenBy:   "gateway 7",
	Body:        []byte("a body"),
}

func TestARecordOfFormat1StaysAsItIs(t *testing.T) {
	stored := []byte("1798272000000123 0 plant.Pump_v1 fed8351c05a844d6 a: body")
	got := testkit.Must(storage.ParseRecord(stored))
	want := storage.Record{
		Revision: 1798272000000123, StoredAt: 1798272000000, Format1: true,
		SchemaName: "plant.Pump_v1", Fingerprint: "fed8351c05a844d6", Body: []byte("a: body"),
	}
	if !reflect.DeepEqual(got, want) || !bytes.Equal(got.Append(nil), stored) {
		t.Errorf("got %+v, which is stored as %q", got, got.Append(nil))
	}
}

// No flipped bit turns a record into another one.
func TestTheChecksumCoversTheWholeRecord(t *testing.T) {
	usual := sampleRecord
	usual.StoredAt = storage.TimeOfRevision(usual.Revision)
	usual.WrittenBy = ""
	for _, record := range []storage.Record{sampleRecord, usual} {
		stored := record.Append(nil)
		if got := testkit.Must(storage.ParseRecord(stored)); !reflect.DeepEqual(got, record) {
			t.Fatalf("got %+v, want %+v", got, record)
		}
		for bit := range 8 * len(stored) {
			flipped := bytes.Clone(stored)
			flipped[bit/8] ^= 1 << (bit % 8)
			if got, err := storage.ParseRecord(flipped); err == nil {
				t.Errorf("%q passes as %+v", flipped, got)
			}
		}
	}
}

func TestADamagedRecordKeepsItsBytes(t *testing.T) {
	for _, stored := range [][]byte{{}, []byte("garbage"), append(sampleRecord.Append(nil), '!')} {
		got := storage.ReadRecord(stored)
		if !reflect.DeepEqual(got, storage.Record{Damaged: stored}) || !got.LiveAt(0) {
			t.Errorf("%q reads as %+v", stored, got)
		}
		if !bytes.Equal(got.Append(nil), stored) {
			t.Errorf("%q is stored as %q", stored, got.Append(nil))
		}
	}
}
