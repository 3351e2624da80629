package avroenv_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/testing/testkit"
)

func TestAConfluentFrameHasItsIDInBigEndianOrder(t *testing.T) {
	frame := avroenv.AppendConfluent(nil, 0x01020304, []byte("x"))
	if string(frame) != "\x00\x01\x02\x03\x04x" {
		t.Errorf("the frame is [% X]", frame)
	}
}

func TestABadConfluentFrameIsExplained(t *testing.T) {
	for frame, phrase := range map[string]string{
		"":                     "too short",
		"\x00\x00\x00\x07":     "has only [00 00 00 07]",
		"\xC3\x01":             "not a Confluent frame",
		`{"rpm":1}`:            "found [7B 22 72 70 6D]",
		"\x00\x80\x00\x00\x00": "negative schema id",
	} {
		_, _, err := avroenv.ParseConfluent([]byte(frame))
		testkit.WantError(t, err, avroenv.ErrMalformed, phrase)
	}
}

func FuzzParseConfluent(f *testing.F) {
	for _, seed := range []string{"", "\x00", "\x00\x00\x00\x00\x00", "\x00\x7F\xFF\xFF\xFF\x02", "\x00\xFF\x00\x00\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		id, payload, err := avroenv.ParseConfluent(frame)
		switch {
		case err != nil && !errors.Is(err, avroenv.ErrMalformed):
			t.Fatalf("the error is not ErrMalformed: %v", err)
		case err == nil && (id < 0 || !bytes.Equal(avroenv.AppendConfluent(nil, id, payload), frame)):
			t.Fatalf("[% X] was read as the id %d and [% X]", frame, id, payload)
		}
	})
}
