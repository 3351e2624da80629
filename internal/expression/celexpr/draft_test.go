package celexpr

import (
	"maps"
	"slices"
	"testing"

	"github.com/statestored/statestored/internal/expression/fieldmap"
)

// The drafts of package fieldmap are tested here, because each must also compile.
func TestDrafts(t *testing.T) {
	for _, c := range []conversionCase{
		{from: "a int", to: `a long; b "int","default":0`},
		{from: "litres int; label string", to: "millilitres int; label string", fields: "millilitres = TODO", drops: "litres"},
		{from: "a int", to: `b "int","aliases":["a"]`, fields: "b = old.a"},
		{from: "batteryLevel int", to: `battery_level "long","default":0`, fields: "battery_level = old.batteryLevel"},
		{from: "größe long; in long", to: "größe int; in int", fields: "größe = dyn(old)[\"größe\"]; in = old.`in`"},
		{from: "x int; y int", to: "spot " + spotXY, fields: "spot.x = old.x; spot.y = old.y"},
		{from: "spot " + spotXY, to: "x int", fields: "x = old.spot.x", drops: "spot.y"},
		{from: "a " + spotX + `; b "Place"`, to: "x long", fields: "x = TODO", drops: "a; b"},
		{from: "x long", to: "a " + spotX + `; b "Place"`, fields: "a.x = TODO; b.x = TODO", drops: "x"},
		{from: "a " + spotXY, to: "a " + spotX, drops: "a.y"},
		{from: "a " + spotX, to: "a " + spotXY, fields: "a.x = old.a.x; a.y = TODO"},
		{from: "a " + millis, to: "a " + micros, fields: "a = old.a"},
		{from: "a long", to: "a " + millis, fields: "a = TODO"},
		{from: `a "long","connect.name":"Milli"`, to: `a "long","connect.name":"Micro"`, fields: "a = TODO"},
		{from: "a " + optional(`"int"`), to: "a int", fields: "a = old.a == null ? TODO : old.a"},
		{from: "a " + enumOf("A", "B"), to: "a " + enumOf("A"), fields: `a = old.a == "B" ? TODO : old.a`},
		{
			from: "a " + arrayOf(recordOf("P", "x long", "y int")), to: "a " + arrayOf(recordOf("P", "x int")),
			fields: `a = old.a.map(item, {"x": item.x})`, drops: "a[].y",
		},
	} {
		want := c.spec()
		got, isComplete := specOf(fieldmap.NewDraft(want.From, want.To), want.From, want.To)
		if !maps.Equal(got.Fields, want.Fields) || !slices.Equal(got.Drops, want.Drops) {
			t.Errorf("%v: got %v and drops %v", c, got.Fields, got.Drops)
		}
		if _, problems := New().Conversion(got); isComplete != (problems == nil) {
			t.Errorf("%v: %v", c, problems)
		}
	}
}
