package wire_test

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

var (
	watchCall   = wire.AppendWatchCall(nil, statestore.WatchOptions{Match: topicpath.MustParsePattern("A.>"), Cursor: "c"})
	receiveCall = wire.ReceiveCall{Subscription: "s", Options: statestore.ReceiveOptions{Max: 2, Wait: 3}}.Append(nil)
	settleCall  = wire.SettleCall{Subscription: "s", Receive: 1, Settlements: []statestore.Settlement{
		{Receipt: "r", Action: statestore.Extend, After: 2, Reason: "x"},
	}}.Append(nil)
)

func describeInFrame(err error) wire.Problem { return wire.ProblemOf(err, false) }

func settleAnswer(results ...statestore.BatchItem[statestore.Settled]) []byte {
	return testkit.Must(wire.SettleAnswer{Results: results}.Append(nil, wire.V1, describeInFrame))
}

// Released clients and servers depend on these bytes.
func TestFramesNeverChange(t *testing.T) {
	settled := statestore.Settled{Topic: topicpath.MustParse("A.1.B"), LeaseExpiresAt: time.UnixMilli(1)}
	answer := settleAnswer(statestore.BatchItem[statestore.Settled]{Value: settled})
	filteredCall := wire.AppendWatchCall(nil, statestore.WatchOptions{Cursor: "c", Where: "w"})
	for want, frame := range map[string]wire.Frame{
		"04" + "0000000000000001" + "0002630277":                                            {Kind: wire.FrameWatch, ID: 1, Body: filteredCall},
		"04" + "0000000000000102" + "06412e3e0263":                                          {Kind: wire.FrameWatch, ID: 258, Body: watchCall},
		"05" + "0000000000000001" + "02730406":                                              {Kind: wire.FrameReceive, ID: 1, Body: receiveCall},
		"06" + "0000000000000001" + "02730202720c657874656e640402780002":                    {Kind: wire.FrameSettle, ID: 1, Body: settleCall},
		"21" + "0000000000000001" + "00000100":                                              {Kind: wire.FrameCredit, ID: 1, Body: wire.AppendCredit(nil, 256)},
		"41" + "0000000000000001" + "02020a412e312e42020200" + "18c30155cdcd96ce94def40000": {Kind: wire.FrameAnswer, ID: 1, Body: answer},
	} {
		if got := hex.EncodeToString(frame.Append(nil)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	kinds := []wire.FrameKind{
		wire.FrameGet, wire.FramePut, wire.FrameTxn, wire.FrameCancel, wire.FramePing,
		wire.FrameData, wire.FrameProblem, wire.FrameRefused, wire.FramePong, wire.FrameGoAway,
	}
	if !reflect.DeepEqual(kinds, []wire.FrameKind{1, 2, 3, 32, 34, 64, 66, 67, 68, 69}) {
		t.Errorf("the kinds are %v", kinds)
	}
}

// A frame or a credit that parses is written back as it came.
func FuzzFrame(f *testing.F) {
	f.Add(wire.Frame{Kind: wire.FrameCredit, ID: 7, Body: wire.AppendCredit(nil, 9)}.Append(nil))
	f.Add([]byte{1})
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := wire.ParseFrame(data)
		if err != nil {
			testkit.WantError(t, err, wire.ErrNotAFrame)
			return
		}
		if size, err := wire.ReadCredit(frame.Body); err == nil {
			frame.Body = wire.AppendCredit(nil, int(size))
		}
		if again := frame.Append(nil); !bytes.Equal(again, data) {
			t.Errorf("%x became %x", data, again)
		}
	})
}

// wantStable checks that a body which can be read is the same after it has been written and read again.
func wantStable[T any](t *testing.T, body []byte, read func([]byte) (T, error), write func(T, []byte) []byte) {
	first, err := read(body)
	if err != nil {
		return
	}
	second, err := read(write(first, nil))
	if err != nil || !reflect.DeepEqual(first, second) {
		t.Errorf("%+v became %+v, %v", first, second, err)
	}
}

func FuzzFrameBodies(f *testing.F) {
	f.Add(watchCall)
	f.Add(receiveCall)
	f.Add(settleCall)
	f.Add(settleAnswer(statestore.BatchItem[statestore.Settled]{Err: errcode.InvalidReceipt.Errorf("late")}))
	f.Add(settleAnswer(statestore.BatchItem[statestore.Settled]{Value: statestore.Settled{Topic: pump}}))
	f.Fuzz(func(t *testing.T, body []byte) {
		wantStable(t, body, wire.ReadReceiveCall, wire.ReceiveCall.Append)
		wantStable(t, body, wire.ReadSettleCall, wire.SettleCall.Append)
		wantStable(t, body, wire.ReadWatchCall, func(opts statestore.WatchOptions, dst []byte) []byte {
			return wire.AppendWatchCall(dst, opts)
		})
		answer, err := wire.ReadSettleAnswer(body, 1)
		if err != nil {
			return
		}
		again := testkit.Must(wire.ReadSettleAnswer(testkit.Must(answer.Append(nil, wire.V2, describeInFrame)), 1))
		was, is := answer.Results[0], again.Results[0]
		if was.Value.Topic != is.Value.Topic || (was.Err == nil) != (is.Err == nil) || len(answer.Messages) != len(again.Messages) {
			t.Errorf("%+v became %+v", answer, again)
		}
	})
}
