package schemareg

import (
	"errors"
	"slices"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
	"github.com/statestored/statestored/internal/rules"
)

// This file has the methods of [rules.Snapshot] that are about conversions. That interface documents them.

func (snap snapshot) Converter(writer, reader *Schema) (expression.Conversion, error) {
	if writer.typ != reader.typ {
		_, err := reader.Resolve(writer, nil)
		return nil, err
	}
	if writer.version.Major == reader.version.Major {
		return resolution{writer: writer, reader: reader}, nil
	}
	cv := snap.state.converterOf(writer.typ)
	result := cv.cachedChain(chainKey{writer: writer, reader: reader}, func() (result chainResult) {
		result.conversion, result.err = cv.chainBetween(writer, reader)
		return result
	})
	return result.conversion, result.err
}

func (snap snapshot) OnWrite(writer *Schema) (stored *Schema, conversion expression.Conversion, err error) {
	cv := snap.state.converterOf(writer.typ)
	result := cv.cachedChain(chainKey{writer: writer}, func() (result chainResult) {
		if route := cv.routeOnWrite(writer.version.Major); len(route) > 0 {
			result.stored = cv.newestMinor(route[len(route)-1].To)
			result.conversion, result.err = cv.follow(route, writer, result.stored)
		}
		return result
	})
	return result.stored, result.conversion, result.err
}

func (snap snapshot) HasOnWrite(writer *Schema) bool {
	return slices.ContainsFunc(snap.state.types[writer.typ].conversions.all(), func(c *Conversion) bool {
		return c.OnWrite && c.From == writer.version.Major
	})
}

func (snap snapshot) RedefinedFields(schema *Schema) (paths []string, defaultMajor int) {
	cv := snap.state.converterOf(schema.typ)
	major := schema.version.Major
	defaultMajor = cv.settings().DefaultMajor
	if major == defaultMajor {
		return nil, defaultMajor
	}
	for _, c := range slices.Concat(cv.conversions.route(defaultMajor, major), cv.conversions.route(major, defaultMajor)) {
		for _, path := range sortedKeys(c.Fields) {
			isCopied := c.Fields[path] == "old."+path
			if !isCopied && cv.hasField(major, path) && cv.hasField(defaultMajor, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths, defaultMajor
}

func (snap snapshot) ConversionsChangedAt(isRead func(typ string, major int) bool) int64 {
	var latest int64
	for name, t := range snap.state.types {
		if t.conversions == nil {
			continue
		}
		for major, sequence := range t.conversions.changedAt {
			if sequence > latest && isRead(name, major) {
				latest = sequence
			}
		}
	}
	return latest
}

func (snap snapshot) WithConversion(c rules.Conversion) (rules.Snapshot[*Schema], error) {
	tx := newTransaction(snap.state)
	t, err := tx.typeNamed(c.Type)
	if err != nil {
		return nil, err
	}
	if err := tx.setConversion(t, Conversion{From: c.From, To: c.To, Fields: c.Fields, Drops: c.Drops}); err != nil {
		return nil, err
	}
	return snapshot{tx.state}, nil
}

func (snap snapshot) CheckActive(schema *Schema) error {
	return snap.state.checkActive(schema.typ, schema.version.Major, "")
}

func (snap snapshot) Superseded() <-chan struct{} { return snap.state.superseded }

// A chainKey has the arguments of Converter. Those of OnWrite have no reader.
type chainKey struct{ writer, reader *Schema }

type chainResult struct {
	stored     *Schema // only for OnWrite
	conversion expression.Conversion
	err        error
}

// cachedChain returns the result for a key, and calls build if there is none yet.
func (cv converter) cachedChain(key chainKey, build func() chainResult) chainResult {
	cached, ok := cv.conversions.chains.Load(key)
	if !ok {
		cached, _ = cv.conversions.chains.LoadOrStore(key, build())
	}
	return cached.(chainResult) // Nothing else is stored.
}

// chainBetween is Converter for two majors, without the cache.
func (cv converter) chainBetween(writer, reader *Schema) (expression.Conversion, error) {
	route := cv.conversions.route(writer.version.Major, reader.version.Major)
	if len(route) == 0 {
		return nil, errcode.MajorMismatch.Errorf(
			"the value is a %s, which cannot be read as %s; only minors of one major resolve, "+
				"and no conversion leads from major %d to %d",
			writer, reader, writer.version.Major, reader.version.Major)
	}
	return cv.follow(route, writer, reader)
}

// follow compiles a route of conversions into one. Each of them gives the newest minor of its major.
func (cv converter) follow(route []*Conversion, writer, reader *Schema) (expression.Conversion, error) {
	var steps chain
	current := writer
	for _, c := range route {
		target := cv.newestMinor(c.To)
		// Under the backward policy, the reader may be unable to read a later minor. The conversion may fit it still.
		if c.To == reader.version.Major && len(reader.resolverFrom(target).Mismatches) > 0 {
			if _, problems := cv.plan(c, current, reader); len(problems) == 0 {
				target = reader
			}
		}
		planned, problems := cv.plan(c, current, target)
		if len(problems) > 0 { // Only for a minor that is newer than the snapshot, or a conversion from a backup.
			return nil, errcode.InvalidConversion.Errorf(
				"%s does not fit %s: %s: %s", c.describe(), current, problems[0].Path, problems[0].Detail)
		}
		steps = steps.then(planned...)
		current = target
	}
	return namedChain{chain: steps.resolving(current, reader), writer: writer, reader: reader}, nil
}

// A chain runs conversions one after another. Its input must be a valid payload.
type chain []expression.Conversion

func (ch chain) then(steps ...expression.Conversion) chain { return append(slices.Clip(ch), steps...) }

// resolving adds the step from one minor to another, unless the two have the same encoding.
func (ch chain) resolving(writer, reader *Schema) chain {
	if writer.Fingerprint() == reader.Fingerprint() {
		return ch
	}
	return ch.then(resolution{writer: writer, reader: reader})
}

func (ch chain) Convert(payload []byte) ([]byte, error) {
	for _, step := range ch {
		var err error
		payload, err = step.Convert(payload)
		if err != nil {
			return nil, err
		}
	}
	return payload, nil
}

// A namedChain is a chain that validates its input, as a resolution does, and whose errors name its two ends.
type namedChain struct {
	chain
	writer, reader *Schema
}

func (ch namedChain) Convert(payload []byte) ([]byte, error) {
	if err := ch.writer.Validate(payload); err != nil {
		return nil, err
	}
	converted, err := ch.chain.Convert(payload)
	if err != nil {
		// A reader that cannot read a later minor has an error of its own. Any other is a fault of this value.
		code := errcode.InvalidPayload
		if errors.Is(err, ErrIncompatibleSchema) {
			code = errcode.IncompatibleSchema
		}
		return nil, code.Errorf(
			"the value is a %s, and cannot be converted to %s: %w", ch.writer, ch.reader.version, err)
	}
	return converted, nil
}

// A resolution rewrites a payload as another minor of the same major.
type resolution struct{ writer, reader *Schema }

func (r resolution) Convert(payload []byte) ([]byte, error) {
	return r.reader.Resolve(r.writer, payload)
}
