package caller_test

import (
	"testing"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
)

func TestAWriterMayRepeatWhatASubjectHas(t *testing.T) {
	gateway, ctx := gatewayWithEveryToken(t), t.Context()
	admin, writer := login(t, gateway, "admin"), login(t, gateway, "write")
	known := subjects.Draft{Text: teststore.Pump10}
	registered := testkit.Must(admin.RegisterInSubject(ctx, "pumps", known))
	before := testkit.Must(admin.Events(ctx, schemareg.EventOptions{}))
	if last := before.Events[len(before.Events)-1]; last.Actor != "admin" || last.Subject != "pumps" {
		t.Errorf("the last event is %+v", last)
	}

	if again := testkit.Must(writer.RegisterInSubject(ctx, "pumps", known)); again.ID != registered.ID {
		t.Errorf("got the id %d, want %d", again.ID, registered.ID)
	}
	testkit.Must(writer.SetSubjectLevel(ctx, "pumps", subjects.Backward))

	_, newVersionErr := writer.RegisterInSubject(ctx, "pumps", subjects.Draft{Text: teststore.Pump11})
	_, newSubjectErr := writer.RegisterInSubject(ctx, "spares", known)
	_, newLevelErr := writer.SetSubjectLevel(ctx, "pumps", subjects.None)
	for _, err := range []error{newVersionErr, newSubjectErr, newLevelErr} {
		testkit.WantError(t, err, errcode.Forbidden, "admin")
	}
	if after := testkit.Must(admin.Events(ctx, schemareg.EventOptions{})); after.Latest != before.Latest {
		t.Errorf("a writer added the events %+v", after.Events[before.Latest:])
	}
}
