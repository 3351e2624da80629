package gogen

import (
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A scope holds the Go names that are taken in a package, a struct or a function.
type scope map[string]bool

// take takes a name and returns it. If the name is taken already, it takes Name_2, or Name_3, and so on.
func (s scope) take(name string) string {
	free := name
	for n := 2; s[free]; n++ {
		free = name + "_" + strconv.Itoa(n)
	}
	s[free] = true
	return free
}

// takeAll names several things, each of which has the same number of choices, best first.
//
// A name that two things want goes to neither. So when a schema gains a namesake, code that uses the
// old name stops compiling, and does not get the other type. If no choice is left, they are numbered.
func (s scope) takeAll(choices [][]string) []string {
	names := make([]string, len(choices))
	for rank := 0; len(choices) > 0 && rank < len(choices[0]); rank++ {
		wanted := map[string]int{}
		for i, choice := range choices {
			if names[i] == "" {
				wanted[choice[rank]]++
			}
		}
		for i, choice := range choices {
			if name := choice[rank]; names[i] == "" && wanted[name] == 1 && !s[name] {
				names[i] = s.take(name)
			}
		}
	}
	for i, choice := range choices {
		if names[i] == "" {
			names[i] = s.take(choice[0])
		}
	}
	return names
}

// initialisms are the words that Go writes in capitals.
var initialisms = strings.Fields("API CPU DNS GPS HTML HTTP HTTPS ID IP JSON SQL TCP TLS TTL UDP URI URL UTC UUID XML")

// words splits a name at everything but letters and digits, and before a capital that follows a small letter.
func words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// camel joins the words of a name, each with a capital: sensor_id gives SensorID.
func camel(name string) string {
	var joined strings.Builder
	for _, word := range words(name) {
		if upper := strings.ToUpper(word); slices.Contains(initialisms, upper) {
			word = upper
		}
		first, size := utf8.DecodeRuneInString(word)
		joined.WriteRune(unicode.ToUpper(first))
		joined.WriteString(word[size:])
	}
	return joined.String()
}

// exported returns an exported Go name, which is never a keyword. A name that cannot
// start with a capital, such as 温度 or _1, gets an X in front.
func exported(name string) string {
	name = camel(name)
	if !token.IsExported(name) {
		return "X" + name
	}
	return name
}

var punctuation = strings.NewReplacer("_", "__", ".", "_dot_", "-", "_dash_")

// spelledOut returns an exported Go name that no other name gives: set-point gives X_set_dash_point.
func spelledOut(name string) string { return "X_" + punctuation.Replace(name) }

// symbolName returns what follows the enum's name in a symbol's constant: LOW_POWER gives LowPower.
func symbolName(symbol string) string {
	if symbol == strings.ToUpper(symbol) {
		symbol = strings.ToLower(symbol)
	}
	return camel(symbol)
}

// parameterName returns the name of the parameter for the id of a kind: Site gives site, and Type gives typeID.
func parameterName(kind string) string {
	parts := words(kind)
	if len(parts) == 0 {
		return "id"
	}
	name := strings.ToLower(parts[0]) + camel(strings.Join(parts[1:], " "))
	switch {
	case token.IsKeyword(name), types.Universe.Lookup(name) != nil, name == "topicpath":
		return name + "ID"
	case !token.IsIdentifier(name): // It starts with a digit.
		return "id" + name
	}
	return name
}
