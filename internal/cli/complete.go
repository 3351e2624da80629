package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
)

// completeTopic goes one segment at a time.
func completeTopic(c *call, typed string) (found []string, _ cobra.ShellCompDirective) {
	page, _ := c.Tree(c.ctx, statestore.TreeOptions{Under: typed[:max(strings.LastIndexByte(typed, '.'), 0)], Limit: statestore.MaxPageEntries})
	for _, child := range page.Children {
		if child.HasValue && strings.HasPrefix(child.Path, typed) {
			found = append(found, child.Path)
		}
		if child.HasChildren && strings.HasPrefix(child.Path, typed) {
			found = append(found, child.Path+".")
		}
	}
	return found, cobra.ShellCompDirectiveNoSpace
}

func completeType(c *call, _ string) (found []string, _ cobra.ShellCompDirective) {
	types, _ := c.Registry().Types(c.ctx)
	for _, t := range types {
		found = append(found, cmp.Or(t.Attribute, t.Name))
	}
	return found, 0
}

func completeDefinition(c *call, _ string) (found []string, _ cobra.ShellCompDirective) {
	definitions, _ := c.Registry().Definitions(c.ctx, schemareg.DefinitionFilter{})
	for _, def := range definitions {
		found = append(found, def.Name)
	}
	return found, 0
}
