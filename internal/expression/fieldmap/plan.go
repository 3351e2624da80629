package fieldmap

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"

	"github.com/statestored/statestored/internal/avro/codec"
)

// MaxSize is the most bytes that a converted value may have. It bounds the memory of one conversion, because a default
// in each item of an array can make a value far larger than its source.
const MaxSize = 32 << 20

// ErrTooLarge is the error for a converted value that exceeds [MaxSize].
var ErrTooLarge = fmt.Errorf("the converted value takes more than %d bytes", MaxSize)

// A Plan rewrites the binary values of one type as those of another. It is immutable once its [Planner] has finished.
type Plan struct {
	action   action
	from, to *codec.Node

	branch  int         // for intoBranch, the position of the target's branch
	inner   []*Plan     // for fromBranches, one for each branch; for intoBranch and eachItem, just one
	symbols []int       // for renumberSymbol, the target's position of each symbol of the source
	fields  []fieldPlan // for buildRecord, one for each field of the target
}

type action uint8

const (
	copyBytes action = iota
	intToDouble
	floatToDouble
	renumberSymbol
	fromBranches
	intoBranch
	eachItem
	buildRecord
)

// A fieldPlan fills one field of a record. If it has neither a formula nor a plan, the field takes its default.
type fieldPlan struct {
	formula *Formula
	plan    *Plan
	source  int // the position of the field that plan reads, or noSource if plan builds a record from nothing
}

const noSource = -1

// Equal reports whether two plans give the same results.
func (p *Plan) Equal(other *Plan) bool { return reflect.DeepEqual(p, other) }

// A Compute appends the value of a field that has a formula, in binary.
type Compute func(dst []byte, formula *Formula) ([]byte, error)

// Append rewrites the value that data starts with, which must be valid, and appends the result to dst.
// compute may be nil if the plan has no formulas.
func (p *Plan) Append(dst, data []byte, compute Compute) ([]byte, error) {
	r := rewriter{out: dst, compute: compute}
	in := codec.Cursor(data)
	err := r.value(p, &in)
	return r.out, err
}

type rewriter struct {
	out     []byte
	compute Compute
}

func (r *rewriter) value(p *Plan, in *codec.Cursor) error {
	switch p.action {
	case copyBytes:
		start := *in
		in.Skip(p.from)
		r.out = append(r.out, start[:len(start)-len(*in)]...)
	case intToDouble:
		r.double(float64(in.Long()))
	case floatToDouble:
		const floatSize = 4
		bits := binary.LittleEndian.Uint32(in.Fixed(floatSize))
		r.double(float64(math.Float32frombits(bits)))
	case renumberSymbol:
		r.out = codec.AppendLong(r.out, int64(p.symbols[in.Long()]))
	case fromBranches:
		return r.value(p.inner[in.Long()], in)
	case intoBranch:
		r.out = codec.AppendLong(r.out, int64(p.branch))
		return r.value(p.inner[0], in)
	case eachItem:
		return r.collection(p, in)
	case buildRecord:
		return r.record(p, in)
	}
	return nil
}

func (r *rewriter) double(x float64) {
	r.out = binary.LittleEndian.AppendUint64(r.out, math.Float64bits(x))
}

func (r *rewriter) collection(p *Plan, in *codec.Cursor) error {
	for {
		count := in.Block()
		r.out = codec.AppendLong(r.out, count)
		if count == 0 {
			return nil
		}
		for range count {
			if p.from.Kind == codec.Map {
				key := in.Bytes()
				r.out = codec.AppendBytes(r.out, key)
			}
			if err := r.value(p.inner[0], in); err != nil {
				return err
			}
		}
	}
}

func (r *rewriter) record(p *Plan, in *codec.Cursor) error {
	// The target may want the fields in any order, so first find where each of them starts.
	const usualFieldCount = 16
	starts := make([]codec.Cursor, 0, usualFieldCount)
	if p.from != nil {
		for _, field := range p.from.Fields {
			starts = append(starts, *in)
			in.Skip(field.Type)
		}
	}

	for i, field := range p.fields {
		var err error
		switch {
		case field.formula != nil:
			r.out, err = r.compute(r.out, field.formula)
		case field.plan == nil:
			encoded, _ := p.to.Fields[i].BinaryDefault()
			r.out = append(r.out, encoded...)
		default:
			var source codec.Cursor
			if field.source != noSource {
				source = starts[field.source]
			}
			err = r.value(field.plan, &source)
		}
		if err != nil {
			return err
		}
		if len(r.out) > MaxSize {
			return ErrTooLarge
		}
	}
	return nil
}
