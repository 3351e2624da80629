// Package fieldmap is the part of a conversion that needs no expression language. It pairs the fields of two schemas,
// finds every field that would be lost or left unset, and copies the paired fields from one binary value to another.
// Package celexpr adds the fields that are computed. [NewDraft] suggests a conversion to start from.
//
// A field of the target gets its value from the first of these that applies:
//
//  1. Its [Formula].
//  2. The source field of the same name, or that an alias in either schema links to it. The field must not be dropped,
//     and the target must hold each of its values without loss.
//  3. Its default, unless that would hide a source field of the same name that nothing uses or drops.
//
// The same rules apply in nested records, also inside arrays, maps and unions. Unlike in Avro's resolution, the name of
// a type matters only to tell a union's branches apart, and an enum's default never stands in for a missing symbol.
//
// A path names a place in a schema: location.floor is a nested field, rooms[].name is a field of an array's items, and
// load{}.peak is a field of a map's values. A union adds no step.
package fieldmap
