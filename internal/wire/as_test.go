package wire_test

import (
	"bytes"
	"testing"

	"github.com/statestored/statestored/internal/wire"
)

func TestAFrameWithAReadersSchema(t *testing.T) {
	got := wire.WrapAs(wire.Frame{Kind: wire.FrameWatch, ID: 9, Body: []byte("ab")}, "2")
	if got.Kind != wire.FrameAs || got.ID != 9 || string(got.Body) != "\x022\x08\x04ab" {
		t.Errorf("got %+v", got)
	}
	for _, kind := range []wire.FrameKind{wire.FramePut, wire.FrameTxn, wire.FrameAs, wire.FrameCancel} {
		if call, _ := wire.UnwrapAs(wire.WrapAs(wire.Frame{Kind: kind}, "2")); call.Kind != wire.FrameAs {
			t.Errorf("a call of the kind %d takes a reader's schema", kind)
		}
	}
}

func FuzzUnwrapAs(f *testing.F) {
	f.Add(wire.WrapAs(wire.Frame{Kind: wire.FrameGet, Body: []byte("ab")}, "Pump_v1").Body)
	f.Fuzz(func(t *testing.T, body []byte) {
		call, as := wire.UnwrapAs(wire.Frame{Kind: wire.FrameAs, Body: body})
		again, asAgain := wire.UnwrapAs(wire.WrapAs(call, as))
		if again.Kind != call.Kind || !bytes.Equal(again.Body, call.Body) || asAgain != as {
			t.Errorf("%+v as %q became %+v as %q", call, as, again, asAgain)
		}
	})
}
