package cli

import (
	"strings"
	"testing"
)

func TestEmptyCellsKeepATableAligned(t *testing.T) {
	var printed strings.Builder
	out := output{w: &printed}
	out.row("TYPE", "STATUS", "WAITING FOR")
	out.row("Pump", "active", "")
	out.row("Tank", "is pending", "billing")
	if err := out.flush(); err != nil {
		t.Fatal(err)
	}
	const want = "" +
		"TYPE  STATUS      WAITING FOR\n" +
		"Pump  active\n" +
		"Tank  is pending  billing\n"
	if printed.String() != want {
		t.Errorf("got\n%s", &printed)
	}
}
