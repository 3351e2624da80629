package randomavro

import (
	"math/big"

	"github.com/statestored/statestored/internal/avro/codec"
)

// appendInRange appends a value that n's logical type allows, in its shortest encoding.
// It returns false for a type of which any value will do.
func (g Values) appendInRange(dst []byte, n *codec.Node) ([]byte, bool) {
	switch n.Logical.Meaning {
	case codec.TimeOfDay:
		const secondsPerDay = 24 * 60 * 60
		return codec.AppendLong(dst, g.Int64N(secondsPerDay*n.Logical.PerSecond)), true
	case codec.Decimal:
		content := codec.TwosComplement(g.integer(n.Logical.Precision), n.Size)
		if n.Kind == codec.Fixed {
			return append(dst, content...), true
		}
		return codec.AppendBytes(dst, content), true
	case codec.BigDecimal:
		content := codec.AppendBytes(nil, codec.TwosComplement(g.integer(30), 0))
		content = codec.AppendLong(content, g.Int64N(20)-5)
		return codec.AppendBytes(dst, content), true
	}
	return dst, false
}

// integer returns a positive or negative number of at most maxDigits digits.
func (g Values) integer(maxDigits int) *big.Int {
	i := new(big.Int)
	for range g.IntN(maxDigits + 1) {
		i.Mul(i, big.NewInt(10))
		i.Add(i, big.NewInt(g.Int64N(10)))
	}
	if g.IntN(2) == 0 {
		i.Neg(i)
	}
	return i
}
