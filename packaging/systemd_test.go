// Package packaging_test tests the configuration files that a release ships.
package packaging_test

import (
	"regexp"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
)

// A Go program that crashes exits with 2, so the unit must not take any exit code for a reason to stay down.
func TestTheUnitRestartsAfterEveryFailure(t *testing.T) {
	unit := testkit.Read(t, "statestored.service")
	if !regexp.MustCompile(`(?m)^Restart=on-failure$`).Match(unit) {
		t.Error("the unit has no Restart=on-failure")
	}
	if exception := regexp.MustCompile(`(?m)^(RestartPrevent|Success)ExitStatus=.*`).Find(unit); exception != nil {
		t.Errorf("the unit has %s", exception)
	}
}
