package schemareg

import (
	"fmt"
	"slices"

	"github.com/statestored/statestored/internal/errcode"
)

// warningsForDefinition warns of each major that a consumer lists although the type does not have it.
// Such a major would take writes as soon as it is registered, without waiting for that consumer.
// It is not an error, because a consumer may be deployed before the schema.
//
// It also warns of the single producer "*", whose author probably meant anyone, and of a history that
// the transaction shortens, because a definition that merely leaves out its history does so too.
func (tx *transaction) warningsForDefinition(name string) []Warning {
	def := tx.definitions[name]
	if def == nil || def.State == StateRetired {
		return nil
	}
	t := tx.types[def.Type]
	var all []Warning
	if slices.Contains(tx.shortenedHistories, name) {
		detail := fmt.Sprintf(
			"this change makes the definition %s keep less history, and removes the changes beyond that for good", name)
		all = append(all, Warning{Code: warnHistoryShortened, Path: "history", Detail: detail})
	}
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
func (tx *transaction) warningsForDeclarations(declarations []declaration) []Warning {
	var all []Warning
	for _, declared := range declarations {
		if len(all) > maxWarnings {
			break
		}
		for _, warning := range tx.warningsForDefinition(declared.Name) {
			warning.File = declared.path
			all = append(all, warning)
		}
	}
	return limitWarnings(all)
}
