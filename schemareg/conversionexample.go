package schemareg

import (
	"cmp"
	"fmt"

	"github.com/statestored/statestored/internal/errcode"
)

// runExample returns an error unless c gives the example's result. c must have no other problems.
func (cv converter) runExample(c *Conversion, example ConversionExample) error {
	writer, given, err := cv.encodeExample(c.From, example.From)
	if err != nil {
		return fmt.Errorf("its from is no value of major %d: %w", c.From, err)
	}
	target := cv.newestMinor(c.To)
	expectedWriter, expected, err := cv.encodeExample(c.To, example.To)
	if err == nil {
		expected, err = target.Resolve(expectedWriter, expected)
	}
	if err != nil {
		return fmt.Errorf("its to is no value of major %d: %w", c.To, err)
	}

	steps, _ := cv.plan(c, writer, target)
	got, err := steps.Convert(given)
	if err != nil {
		return fmt.Errorf("it cannot be converted: %w", err)
	}
	return compareValues(target, got, expected)
}

// encodeExample encodes JSON as a put would: in the newest minor of a major that accepts it.
func (t typeState) encodeExample(major int, text []byte) (*Schema, []byte, error) {
	var firstErr error
	for _, schema := range inOrderToTry(t.minors(major)) {
		payload, err := schema.FromJSON(text, PlainJSON)
		if err == nil {
			return schema, payload, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, nil, firstErr
}

// compareValues returns an error that shows both values, unless two payloads of a schema hold the same value.
func compareValues(schema *Schema, got, expected []byte) error {
	var digests [2][32]byte
	var texts [2]string
	for i, payload := range [][]byte{got, expected} {
		text, err := schema.AppendJSON(nil, payload, PlainJSON)
		if err != nil {
			return err
		}
		texts[i] = errcode.Clip(string(text))
		digests[i], err = schema.Digest(payload)
		if err != nil {
			return err
		}
	}
	if digests[0] != digests[1] {
		return fmt.Errorf("the conversion gives %s, but the example expects %s", texts[0], texts[1])
	}
	return nil
}
