// Package randomavro makes random schemas and values for seeded property tests.
package randomavro

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/testing/testkit"
)

// Whether a random schema may have logical types.
const (
	WithLogicalTypes    = true
	WithoutLogicalTypes = false
)

// Schema returns the JSON of a random record. Schemas with the same seed and different versions are near
// relatives, as two versions of one type are: a field is added, dropped, moved or widened here and there.
func Schema(seed, version uint64, logicalTypes bool) string {
	g := schemaGenerator{
		shape:        rand.New(rand.NewPCG(seed, 0)),
		change:       rand.New(rand.NewPCG(seed, version)),
		logicalTypes: logicalTypes,
	}
	const depth = 4
	schema, _ := g.record(depth)
	return schema
}

// A schemaGenerator makes random types. Its methods return a type's JSON, and the label that it has in a union.
type schemaGenerator struct {
	shape        *rand.Rand // decides what all versions have in common
	change       *rand.Rand // decides how this version differs
	logicalTypes bool
	namesUsed    int
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// makesChange reports, once in a while, that this version should differ from the others here.
func (g *schemaGenerator) makesChange() bool { return g.change.IntN(8) == 0 }

func (g *schemaGenerator) newName() string {
	g.namesUsed++
	return fmt.Sprintf("ns%d.N%d", g.shape.IntN(2), g.namesUsed)
}

// join joins fields, symbols or branches with commas, and sometimes changes their order.
func (g *schemaGenerator) join(items []string) string {
	if g.makesChange() {
		g.change.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	}
	return strings.Join(items, ",")
}

func (g *schemaGenerator) anyType(depth int, inUnion bool) (schema, label string) {
	choice := g.shape.IntN(8)
	switch {
	case depth == 0 || choice < 2:
		return g.scalar()
	case choice == 2:
		items, _ := g.anyType(depth-1, false)
		return arrayOf(items), "array"
	case choice == 3:
		values, _ := g.anyType(depth-1, false)
		return mapOf(values), "map"
	case choice == 4:
		return g.enum()
	case choice == 5 || inUnion: // A union cannot hold a union.
		return g.record(depth)
	default:
		return g.union(depth), ""
	}
}

var logicalTypes = []string{
	testkit.Logical("long", "timestamp-millis"),
	testkit.Logical("long", "timestamp-nanos"),
	testkit.Logical("long", "local-timestamp-micros"),
	testkit.Logical("int", "date"),
	testkit.Decimal(9, 2),
	testkit.Logical("bytes", "big-decimal"),
	`{"type":"fixed","name":"M","size":4,"logicalType":"decimal","precision":9,"scale":2}`,
	`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`,
	`{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`,
	testkit.Logical("int", "time-millis"),
}

func arrayOf(items string) string { return `{"type":"array","items":` + items + `}` }
func mapOf(values string) string  { return `{"type":"map","values":` + values + `}` }

func (g *schemaGenerator) scalar() (schema, label string) {
	if g.logicalTypes && g.shape.IntN(2) == 0 {
		schema = pick(g.shape, logicalTypes...)
		return schema, codec.MustParse(schema).Root.Label()
	}
	label = pick(g.shape, "null", "boolean", "int", "long", "float", "double", "bytes", "string")
	if g.makesChange() && label == "int" {
		label = pick(g.change, "long", "double")
	}
	return `"` + label + `"`, label
}

func (g *schemaGenerator) enum() (schema, name string) {
	name = g.newName()
	symbols := []string{`"A"`, `"B"`, `"C"`}[:2+g.change.IntN(2)]
	return fmt.Sprintf(`{"type":"enum","name":%q,"symbols":[%s],"default":"A"}`, name, g.join(symbols)), name
}

func (g *schemaGenerator) union(depth int) string {
	var branches []string
	seen := map[string]bool{}
	for range 1 + g.shape.IntN(4) {
		branch, label := g.anyType(depth-1, true)
		if !seen[label] {
			seen[label] = true
			branches = append(branches, branch)
		}
	}
	return "[" + g.join(branches) + "]"
}

func (g *schemaGenerator) record(depth int) (schema, name string) {
	name = g.newName()
	var fields []string
	for i := range 1 + g.shape.IntN(4) {
		typ, _ := g.anyType(depth-1, false)
		dropped := g.makesChange()
		if !dropped {
			fields = append(fields, testkit.Field(fmt.Sprint("f", i), typ))
		}
	}
	if g.shape.IntN(3) == 0 {
		fields = append(fields, testkit.Field("next", `["null","`+name+`"]`, `"default":null`))
	}
	if g.makesChange() {
		fields = append(fields, testkit.Field("added", arrayOf(`"string"`), `"default":["x"]`))
	}
	return testkit.Record(name, g.join(fields)), name
}

// Values makes random, valid binary values.
type Values struct {
	*rand.Rand
	// InRange keeps decimals and times of day within their logical types. Avro's encoding allows more.
	InRange bool
}

// NewValues returns a generator whose values depend only on the seed.
func NewValues(seed uint64) Values {
	return Values{Rand: rand.New(rand.NewPCG(seed, 9))}
}

// Value returns the next value of a schema.
func (g Values) Value(s *codec.Schema) []byte { return g.append(nil, s.Root) }

func (g Values) append(dst []byte, n *codec.Node) []byte {
	if g.InRange {
		if extended, ok := g.appendInRange(dst, n); ok {
			return extended
		}
	}
	switch n.Kind {
	case codec.Boolean:
		return append(dst, byte(g.IntN(2)))
	case codec.Int: // The shift makes short numbers as likely as long ones.
		return codec.AppendLong(dst, int64(int32(g.Uint32())>>g.IntN(32)))
	case codec.Long:
		return codec.AppendLong(dst, int64(g.Uint64())>>g.IntN(64))
	case codec.Float:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(g.float())))
	case codec.Double:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(g.float()))
	case codec.Bytes:
		return codec.AppendBytes(dst, g.bytes(g.IntN(12)))
	case codec.String:
		return codec.AppendBytes(dst, g.text())
	case codec.Fixed:
		return append(dst, g.bytes(n.Size)...)
	case codec.Enum:
		return codec.AppendLong(dst, int64(g.IntN(len(n.Symbols))))
	case codec.Union:
		branch := g.IntN(len(n.Branches))
		dst = codec.AppendLong(dst, int64(branch))
		return g.append(dst, n.Branches[branch])
	case codec.Record:
		for _, f := range n.Fields {
			dst = g.append(dst, f.Type)
		}
	case codec.Array, codec.Map:
		return g.appendCollection(dst, n)
	}
	return dst
}

// appendCollection appends an array or map in blocks of one item. Some blocks state their size.
func (g Values) appendCollection(dst []byte, n *codec.Node) []byte {
	for i := range g.IntN(3) {
		var item []byte
		if n.Kind == codec.Map {
			uniqueKey := g.text() + strings.Repeat("k", 9*i)
			item = codec.AppendBytes(item, uniqueKey)
		}
		item = g.append(item, n.Elem)

		if g.IntN(2) == 0 {
			dst = codec.AppendLong(dst, 1)
		} else {
			dst = codec.AppendLong(dst, -1)
			dst = codec.AppendLong(dst, int64(len(item)))
		}
		dst = append(dst, item...)
	}
	return codec.AppendLong(dst, 0)
}

func (g Values) float() float64 {
	return pick(g.Rand, 0, 0.1, math.Inf(1), g.NormFloat64()*1e20, g.Float64())
}

// text favours strings that need escapes, or that JSON could mistake for a number, a tag or a raw decimal.
func (g Values) text() string {
	return pick(g.Rand, "", "NaN", "double", "base64", "é\x00\"\\😀")
}

// bytes favours the bytes that pad a decimal or start a big-decimal.
func (g Values) bytes(size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = pick(g.Rand, 0, 2, 0xFF, byte(g.Uint32()))
	}
	return b
}
