package storage

import (
	"regexp"

	"github.com/statestored/statestored/internal/errcode"
)

// DefaultTenant owns the data of a store that has no others.
const DefaultTenant = "default"

var validTenant = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// CheckTenant refuses a name that could run into another's keys.
func CheckTenant(name string) error {
	if !validTenant.MatchString(name) {
		return errcode.InvalidRequest.Errorf("the tenant %s must be 1 to 64 ASCII letters, digits and _.-, and start with a letter or digit", errcode.Quote(name))
	}
	return nil
}
