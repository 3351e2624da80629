package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
)

func conversionPath(typ string, from, to int) string {
	return fmt.Sprintf("%s/conversions/%d/%d", typePath(typ), from, to)
}

// SetConversion adds a conversion between two majors, or replaces it, and reports which it did. If the conversion
// could lose data, the error is a [*schemareg.ConversionError]; see [schemareg.Registry.SetConversion].
func (r *Registry) SetConversion(
	ctx context.Context, c schemareg.Conversion,
) (stored schemareg.Conversion, created bool, err error) {
	return r.putConversion(ctx, c, false)
}

// CheckConversion answers as SetConversion would, and stores nothing.
func (r *Registry) CheckConversion(
	ctx context.Context, c schemareg.Conversion,
) (stored schemareg.Conversion, created bool, err error) {
	return r.putConversion(ctx, c, true)
}

func (r *Registry) putConversion(
	ctx context.Context, c schemareg.Conversion, dryRun bool,
) (stored schemareg.Conversion, created bool, err error) {
	for i, example := range c.Examples {
		if !json.Valid(example.From) || !json.Valid(example.To) { // The request could not be encoded.
			return stored, false, errcode.InvalidRequest.Errorf("examples[%d] needs two JSON values, from and to", i)
		}
	}
	put := jsonRequest(http.MethodPut, conversionPath(c.Type, c.From, c.To), c)
	if dryRun {
		put.query = url.Values{"dry_run": {"true"}}
		put.readOnly = true
	}
	stored, err = exchange(ctx, r.client, put, func(a answer) (schemareg.Conversion, error) {
		created = a.created()
		return decodeJSON[schemareg.Conversion](a)
	})
	return stored, created, err
}

// Conversion returns the conversion that was set between two majors, or [schemareg.ErrConversionNotFound].
func (r *Registry) Conversion(ctx context.Context, typ string, from, to int) (schemareg.Conversion, error) {
	return getJSON[schemareg.Conversion](ctx, r.client, conversionPath(typ, from, to), nil)
}

// Conversions returns a type's conversions, in order of From and then of To.
func (r *Registry) Conversions(ctx context.Context, typ string) ([]schemareg.Conversion, error) {
	body, err := getJSON[wire.Conversions](ctx, r.client, typePath(typ)+"/conversions", nil)
	return body.Conversions, err
}

// RemoveConversion removes the conversion between two majors.
func (r *Registry) RemoveConversion(ctx context.Context, typ string, from, to int) error {
	return r.client.do(ctx, request{method: http.MethodDelete, path: conversionPath(typ, from, to)})
}
