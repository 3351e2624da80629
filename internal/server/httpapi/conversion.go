package httpapi

import (
	"github.com/statestored/statestored/internal/wire"
	"github.com/statestored/statestored/schemareg"
)

// maxConversionBody is the limit of a conversion's JSON, in bytes.
const maxConversionBody = 1 << 20

// listConversions serves GET /v1/types/{type}/conversions.
func listConversions(r *request) error {
	conversions, err := r.caller.Conversions(r.Context(), r.param("type"))
	return r.sendResult(wire.Conversions{Conversions: conversions}, err)
}

// getConversion serves GET /v1/types/{type}/conversions/{from}/{to}.
func getConversion(r *request) error {
	from, to, err := r.conversionMajors()
	if err != nil {
		return err
	}
	return r.sendResult(r.caller.Conversion(r.Context(), r.param("type"), from, to))
}

// setConversion serves PUT /v1/types/{type}/conversions/{from}/{to}.
func setConversion(r *request) error {
	from, to, err := r.conversionMajors()
	if err != nil {
		return err
	}
	dryRun, err := r.dryRun()
	if err != nil {
		return err
	}
	given, err := readJSON[schemareg.Conversion](r, maxConversionBody)
	if err != nil {
		return err
	}
	if err := wire.AddressConversion(&given, r.param("type"), from, to); err != nil {
		return err
	}
	stored, created, err := r.caller.SetConversion(r.Context(), given, dryRun)
	if err != nil {
		return err
	}
	return r.sendJSON(createdOrOK(created), stored)
}

// removeConversion serves DELETE /v1/types/{type}/conversions/{from}/{to}.
func removeConversion(r *request) error {
	from, to, err := r.conversionMajors()
	if err != nil {
		return err
	}
	return r.sendNoContent(r.caller.RemoveConversion(r.Context(), r.param("type"), from, to))
}

// conversionMajors returns the {from} and the {to} in the path.
func (r *request) conversionMajors() (from, to int, err error) {
	from, err = r.majorParam("from")
	if err != nil {
		return 0, 0, err
	}
	to, err = r.majorParam("to")
	return from, to, err
}
