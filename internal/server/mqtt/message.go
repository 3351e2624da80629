package mqtt

import (
	"maps"
	"math"
	"mime"
	"net/http"
	"slices"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/mqtt/packet"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/statestore"
)

// This file translates between MQTT's messages and the store's values. A message is read as the PUT that
// has the same parts, so that both meet the same rules.

// headerProperties are the user properties that mean what the HTTP header of the same name means.
var headerProperties = []string{
	"Idempotency-Key", "If-Match", "If-None-Match", "Avro-Fingerprint",
	"Envelope-Produced-At", "Envelope-Producer", "Envelope-Producer-Kind", "Envelope-Sequence",
	"Envelope-Causation", "Envelope-Correlation-Id", "Envelope-Session-Id", "Envelope-Ttl",
}

// versionProperty is the user property that means what ?version= means.
const versionProperty = "Avro-Version"

// payloadFormats are the formats that a content type can name.
var payloadFormats = []wire.Format{
	wire.JSON, wire.AvroJSON, wire.Avro, wire.SingleObject, wire.Confluent, wire.Envelope, wire.Entry,
}

// singleObjectMarker is the first byte of Avro's single-object encoding. No JSON text starts with it.
const singleObjectMarker = 0xC3

// operationOf returns the put or the delete that a message stands for. The Op may refer to the payload.
func operationOf(m *packet.Message) (statestore.Op, error) {
	topic, err := parseTopic(m.Topic)
	if err != nil {
		return statestore.Op{}, err
	}
	put := wire.PutRequest{Topic: topic, Body: m.Payload}
	attributes, err := readProperties(&m.Properties, &put)
	if err != nil {
		return statestore.Op{}, err
	}
	if len(m.Payload) == 0 {
		return wire.DeleteOp(topic, put.Header)
	}
	put.Format, err = formatOf(m)
	if err != nil {
		return statestore.Op{}, err
	}
	op, err := put.Op()
	if err != nil || attributes == nil {
		return op, err
	}
	if len(op.Envelope.Attributes) > 0 && !maps.Equal(op.Envelope.Attributes, attributes) {
		return op, errcode.InvalidRequest.Errorf("the payload has other attributes than the user properties")
	}
	op.Envelope.Attributes = attributes
	return op, nil
}

// readProperties gives put the headers and the query that the properties stand for, and returns the attributes.
func readProperties(p *packet.Properties, put *wire.PutRequest) (attributes map[string]string, err error) {
	if p.MessageExpiry == nil && len(p.CorrelationData) == 0 && len(p.User) == 0 {
		return nil, nil
	}
	put.Header = http.Header{}
	if p.MessageExpiry != nil {
		put.Header.Add("Envelope-Ttl", (time.Duration(*p.MessageExpiry) * time.Second).String())
	}
	if len(p.CorrelationData) > 0 {
		put.Header.Add("Envelope-Correlation-Id", string(p.CorrelationData))
	}
	seen := map[string]bool{}
	for _, property := range p.User {
		if seen[property.Name] {
			return nil, errcode.InvalidRequest.Errorf("the user property %s is repeated", errcode.Quote(property.Name))
		}
		seen[property.Name] = true
		switch header := http.CanonicalHeaderKey(property.Name); {
		case header == versionProperty:
			put.Query = map[string][]string{"version": {property.Value}}
		case slices.Contains(headerProperties, header):
			put.Header.Add(header, property.Value)
		case attributes == nil:
			attributes = map[string]string{property.Name: property.Value}
		default:
			attributes[property.Name] = property.Value
		}
	}
	return attributes, nil
}

// formatOf returns the format of a payload that is not empty.
func formatOf(m *packet.Message) (wire.Format, error) {
	contentType := m.Properties.ContentType
	if contentType == "" {
		return formatByFirstByte(m.Payload), nil
	}
	mediaType, _, _ := mime.ParseMediaType(contentType) // It is "" if the content type is invalid.
	if mediaType == "application/octet-stream" || mediaType == "text/plain" {
		return formatByFirstByte(m.Payload), nil
	}
	for _, format := range payloadFormats {
		if mediaType == format.MediaType || mediaType == format.Name {
			return format, nil
		}
	}
	return wire.Format{}, errcode.UnsupportedFormat.Errorf(
		"the content type %s is not a format of this server; leave it out, or give one such as %s",
		errcode.Quote(contentType), wire.JSON.MediaType)
}

func formatByFirstByte(payload []byte) wire.Format {
	if avroenv.IsConfluent(payload) {
		return wire.Confluent
	}
	if payload[0] != singleObjectMarker {
		return wire.JSON
	}
	if schema, _, _ := avroenv.ParseSingleObject(payload); schema == avroenv.SchemaFingerprint() {
		return wire.Envelope
	}
	return wire.SingleObject
}

// propertiesOf returns the properties of the message that carries a value as JSON.
func propertiesOf(entry *statestore.Entry) packet.Properties {
	env := &entry.Envelope
	p := packet.Properties{ContentType: wire.JSON.MediaType, CorrelationData: []byte(env.CorrelationID)}
	if !entry.ExpiresAt.IsZero() {
		seconds := math.Ceil(time.Until(entry.ExpiresAt).Seconds())
		p.MessageExpiry = new(uint32(min(max(seconds, 1), math.MaxUint32)))
	}
	for _, name := range slices.Sorted(maps.Keys(env.Attributes)) {
		value := env.Attributes[name]
		p.User = append(p.User, packet.UserProperty{Name: packet.SafeText(name), Value: packet.SafeText(value)})
	}
	return p
}
