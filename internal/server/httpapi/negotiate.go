package httpapi

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
)

// wildcardPenalty scales the weight of a wildcard in Accept, so that a named media type wins a
// tie. Weights have at most three decimals, so the penalty changes no other order.
const wildcardPenalty = 0.9999

const octetStream = "application/octet-stream"

// A formatSet is the formats that a route speaks.
type formatSet struct {
	formats     []wire.Format // the first is the default
	octetStream wire.Format   // what application/octet-stream stands for
}

var (
	oneValueFormats = formatSet{
		formats: []wire.Format{
			wire.JSON, wire.AvroJSON, wire.Avro, wire.SingleObject, wire.Envelope, wire.Entry, wire.Confluent,
		},
		octetStream: wire.SingleObject,
	}
	manyValueFormats     = formatSet{formats: []wire.Format{wire.JSON, wire.Binary}, octetStream: wire.Binary}
	watchFormats         = formatSet{formats: []wire.Format{wire.EventStream, wire.Binary}, octetStream: wire.Binary}
	registryEventFormats = formatSet{formats: []wire.Format{wire.JSON, wire.EventStream}, octetStream: wire.JSON}
)

// ofBody returns the format of a request's body: by ?format=, or else by Content-Type.
func (s formatSet) ofBody(r *request) (wire.Format, error) {
	if name := r.query.Get("format"); name != "" {
		return s.byName(name)
	}
	contentType := r.Header.Get("Content-Type")
	format, ok := s.byMediaType(contentType, r.Header)
	if !ok {
		return wire.Format{}, s.unsupported("Content-Type", contentType)
	}
	return format, nil
}

// ofAnswer returns the format to answer a request in: by ?format=, or else by Accept.
func (s formatSet) ofAnswer(r *request) (wire.Format, error) {
	if name := r.query.Get("format"); name != "" {
		return s.byName(name)
	}
	return s.byAccept(r.Header)
}

func (s formatSet) byName(name string) (wire.Format, error) {
	for _, format := range s.formats {
		if format.Name == name {
			return format, nil
		}
	}
	return wire.Format{}, s.unsupported("the format", name)
}

// byAccept returns the format with the highest weight in the Accept header. Among equals it
// takes the first that is not a wildcard. Without the header, it returns the default.
func (s formatSet) byAccept(header http.Header) (wire.Format, error) {
	accept := strings.Join(header["Accept"], ",")
	var best wire.Format
	bestWeight := 0.0
	for choice := range strings.SplitSeq(accept, ",") {
		format, ok := s.byMediaType(choice, header)
		weight := acceptWeight(choice)
		if ok && weight > bestWeight {
			best = format
			bestWeight = weight
		}
	}
	if bestWeight == 0 {
		return wire.Format{}, s.unsupported("Accept", accept)
	}
	return best, nil
}

// acceptWeight returns the weight of one element of an Accept header, such as "*/*;q=0.8".
func acceptWeight(choice string) float64 {
	weight := 1.0
	_, q, hasWeight := strings.Cut(strings.ReplaceAll(choice, " ", ""), ";q=")
	if hasWeight {
		weight, _ = strconv.ParseFloat(q, 64) // What is not a number gives 0, which accepts nothing.
	}
	if strings.Contains(choice, "*") {
		weight *= wildcardPenalty
	}
	return weight
}

// byMediaType returns the format that a media type stands for. It ignores the media type's parameters.
func (s formatSet) byMediaType(mediaType string, header http.Header) (_ wire.Format, ok bool) {
	mediaType = withoutParameters(mediaType)
	switch mediaType {
	case "", "*/*", "application/*":
		return s.formats[0], true
	case "text/plain", "application/x-www-form-urlencoded": // what fetch and curl send unless told otherwise
		return s.formats[0], true
	case octetStream:
		// A fingerprint in a header means that the body has none of its own.
		if s.octetStream == wire.SingleObject && header.Get("Avro-Fingerprint") != "" {
			return wire.Avro, true
		}
		return s.octetStream, true
	}
	for _, format := range s.formats {
		if format.MediaType == mediaType {
			return format, true
		}
	}
	return wire.Format{}, false
}

func withoutParameters(mediaType string) string {
	mediaType, _, _ = strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// leavesFramingToBody reports whether a put says only that its body is binary and names its own schema.
// The body's first byte then tells a Confluent frame from a single-object message.
func (r *request) leavesFramingToBody() bool {
	return r.query.Get("format") == "" && r.Header.Get("Avro-Fingerprint") == "" &&
		withoutParameters(r.Header.Get("Content-Type")) == octetStream
}

// unsupported returns the error for a format that is not in the set. source says where it was given.
func (s formatSet) unsupported(source, given string) error {
	var choices []string
	for _, format := range s.formats {
		choices = append(choices, format.Name+" ("+format.MediaType+")")
	}
	return errcode.UnsupportedFormat.Errorf("%s %s is not supported here; the formats are %s",
		source, errcode.Quote(given), strings.Join(choices, ", "))
}
