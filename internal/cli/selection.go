package cli

import (
	"strings"

	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

const selectionHelp = "PATTERN is a pattern such as 'Site.*.Info', a place such as Site.berlin, or a topic.\n" +
	"Without it, the command covers everything."

// place returns the first argument, or "" if there is none. It drops the dot
// that completion leaves at the end of a place such as "Site.berlin.".
func (c *call) place() string { return strings.TrimSuffix(argOr(c.args, 0, ""), ".") }

// selection returns the pattern that the first argument stands for:
//
//	Site.*.Info     the pattern itself
//	Site.berlin     everything below that place
//	Site.1.Sensor   everything below it if the server has anything there, and otherwise that one topic
//	(no argument)   everything
func (c *call) selection() (topicpath.Pattern, error) { return c.selectionOf(c.place()) }

// selectionOf is selection for a text that is not the first argument.
func (c *call) selectionOf(text string) (topicpath.Pattern, error) {
	pattern, err := topicpath.ParsePattern(text)
	switch {
	case strings.Contains(text, ">"):
		return pattern, err
	case err != nil:
		return topicpath.Under(text)
	case strings.Contains(text, "*"):
		return pattern, nil
	}
	// If the server cannot say, the text counts as a topic, and the command's own request meets the error.
	below, _ := c.client.Tree(c.ctx, statestore.TreeOptions{Under: text, Limit: 1})
	if len(below.Children) > 0 {
		return topicpath.Under(text)
	}
	return pattern, nil
}
