package demo

import (
	"context"

	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/schemas"
	"github.com/statestored/statestored/topicpath"
)

// keptChanges is the length of each reading's and each battery's history.
const keptChanges = 200

var batteries = schemareg.Definition{
	Name:      "batteries",
	Pattern:   topicpath.MustParsePattern("Site.*.Sensor.*.Battery"),
	Producers: []string{"*"}, // So that a visitor can write one.
	Rules:     []string{"value.percent >= 0 && value.percent <= 100"},
	History:   keptChanges,
}

var readingToMajor2 = schemareg.Conversion{
	Type:    "Reading",
	From:    1,
	To:      2,
	Fields:  map[string]string{"value": "old.celsius", "unit": `"CELSIUS"`, "taken_at": "old.taken_at"},
	Drops:   []string{"humidity"},
	OnWrite: true,
}

// register fills an empty registry with the example schemas and their definition, and adds a rule,
// history and a conversion.
func register(ctx context.Context, registry *schemareg.Registry) error {
	if _, err := registry.Sync(ctx, schemas.Examples(), schemareg.SyncOptions{}); err != nil {
		return err
	}
	readings, err := registry.Definition(ctx, "readings")
	if err != nil {
		return err
	}
	readings.History = keptChanges
	for _, definition := range []schemareg.Definition{readings, batteries} {
		if _, _, err := registry.Define(ctx, definition); err != nil {
			return err
		}
	}
	_, _, err = registry.SetConversion(ctx, readingToMajor2)
	return err
}
