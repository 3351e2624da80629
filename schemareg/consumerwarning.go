package schemareg

import (
	"fmt"

	"github.com/statestored/statestored/internal/errcode"
)

const (
	warnMajorNotRegistered = "major_not_registered"
	warnProducerIsAName    = "producer_is_a_name"
)

// warningsForDefinition warns of each major that a consumer lists although the type does not have it.
// Such a major would take writes as soon as it is registered, without waiting for that consumer.
// It is not an error, because a consumer may be deployed before the schema.
//
// It also warns of the single producer "*", whose author probably meant anyone.
func (s *state) warningsForDefinition(name string) []Warning {
	def := s.definitions[name]
	if def == nil || def.State == StateRetired {
		return nil
	}
	t := s.types[def.Type]
	var all []Warning
	if def.Producer == anyProducer {
		detail := fmt.Sprintf(
			`in the definition %s, only a producer whose id is "*" may write; for anyone, write producers: ["*"]`, name)
		all = append(all, Warning{Code: warnProducerIsAName, Path: "producer", Detail: detail})
	}
	for _, consumer := range def.Consumers {
		for _, major := range consumer.Majors {
			if t.hasMajor(major) || len(all) > maxWarnings {
				continue
			}
			detail := fmt.Sprintf(
				"in the definition %s, the consumer %s lists major %d, which %s does not have; "+
					"if it is registered later, it will not wait for this consumer",
				name, errcode.Quote(consumer.ID), major, t.name)
			all = append(all, Warning{Code: warnMajorNotRegistered, Path: "consumers", Detail: detail})
		}
	}
	return limitWarnings(all)
}

// warningsForDeclarations is warningsForDefinition for the definitions of a folder.
func (s *state) warningsForDeclarations(declarations []declaration) []Warning {
	var all []Warning
	for _, declared := range declarations {
		if len(all) > maxWarnings {
			break
		}
		for _, warning := range s.warningsForDefinition(declared.Name) {
			warning.File = declared.path
			all = append(all, warning)
		}
	}
	return limitWarnings(all)
}
