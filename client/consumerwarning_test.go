package client_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

func TestListingAMajorThatIsNotRegisteredGetsAWarning(t *testing.T) {
	teststore.EachWay(t, teststore.Bolt, statestore.Options{}, func(t *testing.T, w teststore.Way) {
		ctx := t.Context()
		wantWarning := func(warnings []schemareg.Warning, file string) {
			t.Helper()
			if len(warnings) != 1 || warnings[0].Code != "major_not_registered" || warnings[0].File != file ||
				!strings.Contains(warnings[0].Detail, `"web" lists major 2`) {
				t.Fatalf("got %+v", warnings)
			}
		}
		teststore.Register(t, w.Registry, teststore.Pump10)
		def := schemareg.Definition{
			Name: "pumps", Pattern: topicpath.MustParsePattern("Site.*.Pump"), Producer: "plc",
			Consumers: []schemareg.Consumer{{ID: "web", Majors: []int{1, 2}}},
		}
		for _, isNew := range []bool{true, false} {
			report := testkit.Must(w.Registry.DefineWithReport(ctx, def))
			wantWarning(report.Warnings, "")
			if report.Created != isNew || report.Type != "plant.Pump" {
				t.Errorf("got %+v", report)
			}
		}

		const catalogue = "topics: [{name: pumps, pattern: Site.*.Pump, producer: plc, consumers: [{id: web, majors: [1, 2]}]}]"
		files := fstest.MapFS{"topics.yaml": {Data: []byte(catalogue)}}
		for _, check := range []bool{true, false} {
			wantWarning(testkit.Must(w.Registry.Sync(ctx, files, schemareg.SyncOptions{Check: check})).Warnings, "topics.yaml")
		}

		// A major that comes in the same folder is registered.
		files["pump2.avsc"] = &fstest.MapFile{Data: []byte(teststore.Pump20)}
		if report := testkit.Must(w.Registry.Sync(ctx, files, schemareg.SyncOptions{Check: true})); report.Warnings != nil {
			t.Errorf("got %+v", report.Warnings)
		}
	})
}
