package gogen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// definitionNames returns what the names of each definition's functions start with.
func definitionNames(definitions []schemareg.Definition) []string {
	var choices [][]string
	for _, d := range definitions {
		choices = append(choices, []string{exported(d.Name), spelledOut(d.Name)})
	}
	return scope{}.takeAll(choices)
}

// printDefinition prints the functions that return a definition's topics and its pattern.
func (f *file) printDefinition(d schemareg.Definition, name string) error {
	parameters, segments, err := topicArguments(d.Pattern)
	if err != nil {
		return err
	}
	topic := f.names.take(name + "Topic")
	pattern := f.names.take(name + "Pattern")
	f.imports[topicpathPath] = true

	f.linef("")
	f.comment(fmt.Sprintf("%s returns a topic of the definition %s, which holds a %s: %s. It escapes the ids.",
		topic, d.Name, d.Type, d.Pattern), d.Description)
	f.linef("func %s(%s) (topicpath.Topic, error) {", topic, parameters)
	f.linef("return topicpath.New(%s)", segments)
	f.linef("}\n")
	f.comment(fmt.Sprintf("%s returns the pattern that matches every topic of the definition %s.", pattern, d.Name))
	f.linef("func %s() topicpath.Pattern {", pattern)
	f.linef("return topicpath.MustParsePattern(%q)", d.Pattern)
	f.linef("}")
	return nil
}

// topicArguments returns the parameters of a function with one for each wildcard of a pattern,
// and the arguments with which that function calls topicpath.New.
func topicArguments(pattern topicpath.Pattern) (parameters, arguments string, err error) {
	segments := strings.Split(pattern.String(), ".")
	taken := scope{}
	var names, values []string
	for i, segment := range segments {
		isID := i%2 == 1
		switch {
		case segment == "*" || segment == ">":
			name := taken.take(wildcardName(segments, i))
			names = append(names, name)
			values = append(values, name)
		case isID:
			entity, err := topicpath.ParseEntity("Kind." + segment) // topicpath.New takes ids without escapes.
			if err != nil {
				return "", "", err
			}
			values = append(values, strconv.Quote(entity.ID()))
		default:
			values = append(values, strconv.Quote(segment))
		}
	}
	if len(names) > 0 {
		parameters = strings.Join(names, ", ") + " string"
	}
	arguments = strings.Join(values, ", ")
	if segments[len(segments)-1] == ">" { // It stands for one segment or more.
		rest := taken.take("rest")
		parameters += ", " + rest + " ...string"
		arguments = fmt.Sprintf("append([]string{%s}, %s...)...", arguments, rest)
	}
	return parameters, arguments, nil
}

// wildcardName returns the name of the parameter for the wildcard at position i.
func wildcardName(segments []string, i int) string {
	switch {
	case i%2 == 1:
		return parameterName(segments[i-1])
	case segments[i] == ">":
		return "next"
	case i == len(segments)-1:
		return "attribute"
	}
	return "kind"
}
