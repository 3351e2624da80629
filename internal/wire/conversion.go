package wire

import (
	"cmp"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/schemareg"
)

// Conversions is the answer to GET /v1/types/{type}/conversions.
type Conversions struct {
	Conversions []schemareg.Conversion `json:"conversions"`
}

// AddressConversion gives a conversion from a body or a file the type and the majors that its URL or command names.
// The body may repeat them, as an answer does, but must not contradict them. Its type may be the full name where the
// URL has the short one, or the other way round.
func AddressConversion(c *schemareg.Conversion, typ string, from, to int) error {
	switch {
	case typ == avroname.Short(c.Type): // The full name is the more exact.
	case c.Type == "" || c.Type == avroname.Short(typ):
		c.Type = typ
	case c.Type != typ:
		return errcode.InvalidRequest.Errorf(
			"the conversion is of the type %s, not of %s", errcode.Quote(c.Type), errcode.Quote(typ))
	}
	c.From = cmp.Or(c.From, from)
	c.To = cmp.Or(c.To, to)
	if c.From != from || c.To != to {
		return errcode.InvalidRequest.Errorf(
			"the conversion is from major %d to %d, not from %d to %d", c.From, c.To, from, to)
	}
	return nil
}
