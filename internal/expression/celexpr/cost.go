package celexpr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/statestored/statestored/internal/errcode"
)

// A meter is the work that one run of an expression may still do. Work is paid for before it is done, and so is memory.
//
// CEL has a cost limit of its own. That one charges a call after it has run, and does not see the reading of Avro.
//
// A rule that passed once must pass again, so a cost may be lowered or a budget raised, but never the reverse.
type meter struct{ left int }

const (
	baseBudget    = 100_000 // what a run may spend on an empty payload
	budgetPerByte = 128     // what each byte of the payload adds
	maxBudget     = 10_000_000

	budgetPerFormula = 1000 // what each expression of a conversion adds, beyond maxBudget

	skipCost     = 1    // to pass over one Avro value
	stepCost     = 4    // for one node of the expression, in one round of a loop
	itemCost     = 12   // to make or to visit one item of a list or map
	timeZoneCost = 5000 // to load a time zone
	bytesPerUnit = 2    // of a string or bytes
)

var errTooCostly = errcode.InvalidExpression.Errorf(
	"the expression was stopped, because it takes too much work for one value; use fewer loops or simpler patterns")

// newMeter returns the meter for a run on a payload of that many bytes.
func newMeter(payloadSize int) meter {
	return meter{left: min(baseBudget+budgetPerByte*min(payloadSize, maxBudget/budgetPerByte), maxBudget)}
}

// spend reports whether the meter covers a cost. Once it has not, it covers no other.
func (m *meter) spend(cost int) bool {
	if cost > m.left {
		m.left = -1
		return false
	}
	m.left -= cost
	return true
}

// spendEach is spend for count times cost, a product that may overflow.
func (m *meter) spendEach(count, cost int) bool {
	return m.spend(int(min(int64(count)*int64(cost), maxBudget+1)))
}

func (m *meter) isExhausted() bool { return m.left < 0 }

// tooCostly is the value of whatever the meter did not cover.
func tooCostly() ref.Val { return types.WrapErr(errTooCostly) }

// spendOn pays for going once through a value and all that it holds.
func (m *meter) spendOn(v ref.Val) bool {
	switch v := v.(type) {
	case types.String, types.Bytes:
		return m.spend(sizeOf(v) / bytesPerUnit)
	case decimal:
		return m.spend(v.cost())
	case traits.Lister:
		for i := range sizeOf(v) {
			if !m.spend(itemCost) || !m.spendOn(v.Get(types.Int(i))) {
				return false
			}
		}
	case traits.Mapper:
		for keys := v.Iterator(); keys.HasNext() == types.True; {
			key := keys.Next()
			if !m.spend(itemCost) || !m.spendOn(key) || !m.spendOn(v.Get(key)) {
				return false
			}
		}
	}
	return !m.isExhausted()
}

// sizeOf returns the bytes of a string or bytes, the items of a list or map, and otherwise 0.
func sizeOf(v ref.Val) int {
	switch v := v.(type) {
	case types.String:
		return len(v)
	case traits.Sizer:
		size, _ := v.Size().(types.Int)
		return int(size)
	}
	return 0
}
