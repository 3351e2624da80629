package packet

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
)

// parse reads one whole packet as a server would.
func parse(v Version, data []byte) (h Header, body []byte, err error) {
	r := bytes.NewReader(data)
	if h, err = ReadHeader(r); err != nil {
		return h, nil, err
	}
	if h.Length > r.Len() {
		return h, nil, io.EOF
	}
	body = data[len(data)-r.Len():][:h.Length]
	switch h.Type {
	case TypeConnect:
		_, err = ParseConnect(body)
	case TypePublish:
		_, err = ParsePublish(v, h.Flags, body)
	case TypeSubscribe:
		_, err = ParseSubscribe(v, body)
	case TypeUnsubscribe:
		_, _, err = ParseUnsubscribe(v, body)
	case TypePuback, TypePubrel:
		_, err = ParseAck(v, h.Type, body)
	case TypeDisconnect:
		_, err = ParseDisconnect(v, body)
	}
	return h, body, err
}

var packets = []struct {
	name    string
	version Version
	first   byte
	body    string
	want    Reason
}{
	{"a CONNECT with everything", V5, 0x10,
		"\x00\x04MQTT\x05\xEE\x00\x0A\x03\x21\x00\x05\x00\x01c\x05\x18\x00\x00\x00\x09\x00\x01t\x00\x01p\x00\x01u\x00\x01s", Success},
	{"a password alone in 5", V5, 0x10, "\x00\x04MQTT\x05\x42\x00\x00\x00\x00\x00\x00\x01s", Success},
	{"a password alone in 3.1.1", V311, 0x10, "\x00\x04MQTT\x04\x42\x00\x00\x00\x00\x00\x01s", MalformedPacket},
	{"a will's QoS without a will", V311, 0x10, "\x00\x04MQTT\x04\x0A\x00\x00\x00\x00", MalformedPacket},
	{"bytes after a CONNECT", V311, 0x10, "\x00\x04MQTT\x04\x02\x00\x00\x00\x00x", MalformedPacket},
	{"a later version", V5, 0x10, "\x00\x04MQTT\x06", UnsupportedProtocolVersion},
	{"a Receive Maximum of 0", V5, 0x10, "\x00\x04MQTT\x05\x02\x00\x00\x03\x21\x00\x00\x00\x00", ProtocolError},
	{"a PUBLISH", V311, 0x3B, "\x00\x01t\x00\x07{}", Success},
	{"a PUBLISH with properties", V5, 0x34, "\x00\x01t\x00\x07\x0C\x02\x00\x00\x00\x01\x26\x00\x01a\x00\x01b{}", Success},
	{"a duplicate at QoS 0", V311, 0x38, "\x00\x01t", MalformedPacket},
	{"a topic that is cut off", V311, 0x30, "\xFF\xFFt", MalformedPacket},
	{"a surrogate", V311, 0x30, "\x00\x03\xED\xA0\x80", MalformedPacket},
	{"U+0000", V311, 0x30, "\x00\x01\x00", MalformedPacket},
	{"no property length", V5, 0x30, "\x00\x01t", MalformedPacket},
	{"properties beyond the packet", V5, 0x30, "\x00\x01t\xFF\xFF\xFF\x7F", MalformedPacket},
	{"a property beyond its section", V5, 0x30, "\x00\x01t\x02\x02\x00\x00\x00\x01", MalformedPacket},
	{"a property twice", V5, 0x30, "\x00\x01t\x04\x01\x00\x01\x00", ProtocolError},
	{"a property of another packet", V5, 0x30, "\x00\x01t\x03\x21\x00\x01", MalformedPacket},
	{"a topic alias", V5, 0x30, "\x00\x01t\x03\x23\x00\x01", TopicAliasInvalid},
	{"too many user properties", V5, 0x30,
		"\x00\x01t\x85\x28" + strings.Repeat("\x26\x00\x00\x00\x00", MaxUserProperties+1), ImplementationSpecificError},
	{"a SUBSCRIBE", V5, 0x82, "\x00\x01\x02\x0B\x05\x00\x01#\x2E", Success},
	{"a SUBSCRIBE without its flag", V311, 0x80, "\x00\x01\x00\x01#\x00", MalformedPacket},
	{"a SUBSCRIBE without filters", V311, 0x82, "\x00\x01", ProtocolError},
	{"options in 3.1.1", V311, 0x82, "\x00\x01\x00\x01#\x04", MalformedPacket},
	{"a reserved option", V5, 0x82, "\x00\x01\x00\x00\x01#\x40", MalformedPacket},
	{"an UNSUBSCRIBE", V5, 0xA2, "\x00\x01\x00\x00\x01#", Success},
	{"a PUBACK with a reason", V5, 0x40, "\x00\x01\x80", Success},
	{"a reason in 3.1.1", V311, 0x40, "\x00\x01\x80", MalformedPacket},
	{"a DISCONNECT with a text", V5, 0xE0, "\x04\x04\x1F\x00\x01x", Success},
}

func withHeader(first byte, body string) []byte {
	return insertLength(append([]byte{first}, body...), 1)
}

func TestParsing(t *testing.T) {
	for _, test := range packets {
		_, _, err := parse(test.version, withHeader(test.first, test.body))
		refusal, isRefused := errors.AsType[*Error](err)
		if (err == nil) != (test.want == Success) || err != nil && (!isRefused || refusal.Reason != test.want) {
			t.Errorf("%s: got %#v, want the reason %#x", test.name, err, test.want)
		}
	}
}

// The lengths are the bounds in table 1-1 of the standard.
func TestLengths(t *testing.T) {
	for encoded, want := range map[string]int{
		"\x00": 0, "\x7F": 127, "\x80\x01": 128, "\xFF\x7F": 16_383, "\x80\x80\x01": 16_384,
		"\xFF\xFF\x7F": 2_097_151, "\x80\x80\x80\x01": 2_097_152, "\xFF\xFF\xFF\x7F": MaxLength,
	} {
		h, err := ReadHeader(strings.NewReader("\x30" + encoded))
		if err != nil || h.Length != want || h.PacketSize() != 1+len(encoded)+want {
			t.Errorf("% X: got %+v, %v, want %d", encoded, h, err, want)
		}
	}
	if h, err := ReadHeader(strings.NewReader("\x30\x80\x80\x80\x80\x01")); err == nil {
		t.Errorf("a length of five bytes was read as %d", h.Length)
	}
}

// No input makes the parser panic, every refusal has a reason code, and a PUBLISH survives being written again.
func FuzzPacket(f *testing.F) {
	for _, test := range packets {
		f.Add(test.version == V5, withHeader(test.first, test.body))
	}
	f.Fuzz(func(t *testing.T, isV5 bool, data []byte) {
		v := V311
		if isV5 {
			v = V5
		}
		h, body, err := parse(v, data)
		if refusal, ok := errors.AsType[*Error](err); err != nil && !errors.Is(err, io.EOF) && (!ok || refusal.Reason < 0x80) {
			t.Fatalf("the error %#v has no reason code", err)
		}
		if err != nil || h.Type != TypePublish {
			return
		}
		first, _ := ParsePublish(v, h.Flags, body)
		written := AppendPublish(nil, v, &first)
		if first.QoS > 0 {
			first.ID = 0x1234
			SetPublishID(written, first.ID)
		}
		if len(first.Properties.CorrelationData) == 0 {
			first.Properties.CorrelationData = nil
		}
		h, body, _ = parse(v, written)
		if second, err := ParsePublish(v, h.Flags, body); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
