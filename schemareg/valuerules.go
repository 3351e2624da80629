package schemareg

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/expression"
)

// This file is about [Definition.Rules]: the conditions that a put's value must meet.

const maxRules = 32

// normalizeRules trims each rule in place. A YAML block, for example, ends in a line break.
func normalizeRules(texts []string) error {
	if len(texts) > maxRules {
		return errcode.TooLarge.Errorf("a definition can have %d rules, not %d", maxRules, len(texts))
	}
	for i, text := range texts {
		texts[i] = strings.TrimSpace(text)
	}
	return nil
}

// ruleScope returns what the rules for a type must fit: the newest minors of its majors, taken together.
func (s *state) ruleScope(typ string) expression.Scope {
	t := s.types[typ]
	var scope expression.Scope
	for _, major := range slices.Backward(sortedKeys(t.majors)) {
		scope.Schemas = append(scope.Schemas, t.newestMinor(major).codec)
	}
	return scope
}

// compileRules compiles a definition's rules.
func (s *state) compileRules(def Definition) ([]expression.Condition, error) {
	scope := s.ruleScope(def.Type)
	conditions := make([]expression.Condition, len(def.Rules))
	for i, text := range def.Rules {
		var err error
		conditions[i], err = s.compiler.Condition(text, scope)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", def.describeRule(i), err)
		}
	}
	return conditions, nil
}

// describeRule names a rule in a message.
func (d Definition) describeRule(i int) string {
	return fmt.Sprintf("the rule %s of the definition %s", errcode.Quote(d.Rules[i]), d.Name)
}

// checkRules returns an error if a rule of a definition does not compile. The rules of a retired definition never
// run, so later versions need not fit them.
func (s *state) checkRules(def Definition) error {
	if def.State == StateRetired {
		return nil
	}
	_, err := s.compileRules(def)
	return err
}

// checkRuleFits returns an error unless one schema has every field and symbol that a rule names.
func (s *state) checkRuleFits(text string, schema *Schema) error {
	_, err := s.compiler.Condition(text, expression.Scope{Schemas: []*codec.Schema{schema.codec}})
	return err
}

// definitionsWithRules returns the definitions of a type whose rules can run, in order of name.
func (s *state) definitionsWithRules(typ string) []*storedDefinition {
	var found []*storedDefinition
	for _, def := range s.definitions {
		if def.Type == typ && len(def.Rules) > 0 && def.State != StateRetired {
			found = append(found, def)
		}
	}
	slices.SortFunc(found, func(a, b *storedDefinition) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// checkRulesAfter refuses a minor that takes away what a rule needs. previous was its major's newest minor before.
func (s *state) checkRulesAfter(previous *Schema) error {
	current := s.types[previous.typ].newestMinor(previous.version.Major)
	for _, def := range s.definitionsWithRules(previous.typ) {
		if err := s.checkRules(def.Definition); err != nil {
			return fmt.Errorf("%s would break %w; change the rule first", current, err)
		}
		for i, text := range def.Rules {
			err := s.checkRuleFits(text, current)
			if err != nil && s.checkRuleFits(text, previous) == nil {
				return fmt.Errorf("%s would break %s: %w; change the rule first", current, def.describeRule(i), err)
			}
		}
	}
	return nil
}

// ruleWarnings names the rules that do not fit the first schema of a new major. They do not stop its registration,
// because a rule can name the new major's fields only once that major exists.
func (s *state) ruleWarnings(schema *Schema) []Warning {
	var all []Warning
	for _, def := range s.definitionsWithRules(schema.typ) {
		for i, text := range def.Rules {
			if err := s.checkRuleFits(text, schema); err != nil {
				detail := fmt.Sprintf("%s does not fit %s, and refuses its puts unless has() guards the field: %v",
					def.describeRule(i), schema, err)
				all = append(all, Warning{Code: warnRuleDoesNotFit, Detail: detail})
			}
		}
	}
	return all
}

// CheckValue implements the method of rules.Snapshot.
func (snap snapshot) CheckValue(definition string, writer *Schema, in expression.Input) error {
	def := snap.state.definitions[definition]
	conditions, err := snap.state.conditionsOf(def)
	if err != nil {
		return err
	}
	var reader *Schema
	if writer == nil {
		err = snap.state.checkRulesNeedNoValue(def.Definition)
	} else {
		reader = snap.state.types[writer.typ].newestMinor(writer.version.Major)
		in.Schema = reader.codec
		in.Payload, err = chain{}.resolving(writer, reader).Convert(in.Payload)
	}
	if err != nil {
		return err
	}

	for i, condition := range conditions {
		holds, err := condition.Holds(&in)
		if holds {
			continue
		}
		reason := ""
		if err != nil {
			reason = ": " + err.Error()
		} else if reader != nil && snap.state.failsForNotFitting(def.Rules[i], reader, in) {
			reason = fmt.Sprintf("; %s lacks a field that the rule reads, or has it with another type", reader)
		}
		return errcode.RuleViolated.Errorf("the value of %s breaks %s%s", in.Topic, def.describeRule(i), reason)
	}
	return nil
}

// failsForNotFitting reports whether a rule has no answer for a value, and does not fit the value's schema.
// A rule that tells majors apart with has() names fields that each of them lacks, but it has an answer.
func (s *state) failsForNotFitting(text string, reader *Schema, in expression.Input) bool {
	if s.checkRuleFits(text, reader) == nil {
		return false
	}
	opposite, err := s.compiler.Condition("!("+text+"\n)", s.ruleScope(reader.typ)) // The text may end in a comment.
	if err != nil {
		return true
	}
	isRuleFalse, _ := opposite.Holds(&in)
	return !isRuleFalse
}

// checkRulesNeedNoValue refuses a value behind a data_ref if a rule names a field. Running such a rule would not do,
// because has() would be false for every field, and the value could pass unchecked.
func (s *state) checkRulesNeedNoValue(def Definition) error {
	for i, text := range def.Rules {
		if _, err := s.compiler.Condition(text, expression.Scope{}); err != nil {
			return errcode.RuleViolated.Errorf("%s cannot see a value that is behind a data_ref", def.describeRule(i))
		}
	}
	return nil
}

// conditionsOf compiles a definition's rules when a put first needs them. They also serve the type's later versions.
func (s *state) conditionsOf(def *storedDefinition) ([]expression.Condition, error) {
	if cached := def.conditions.Load(); cached != nil {
		return *cached, nil
	}
	conditions, err := s.compileRules(def.Definition)
	if err == nil {
		def.conditions.Store(&conditions)
	}
	return conditions, err
}
