package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/statestored/statestored/schemareg"
)

func schemaDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff TYPE FROM [TO]",
		Short: "Show how two versions differ, field by field",
		Long: "Show how two versions differ, field by field. If their majors differ, also print a conversion\n" +
			"to start from. Replace each TODO in it, and check its drops.",
		Example: "  statestored schema diff Reading 1.0 2\n" +
			"  statestored schema diff Reading 1 2 --conversion > schemas/reading-1-2.yaml",
		Args: cobra.RangeArgs(2, 3),
	}
	onlyConversion := cmd.Flags().Bool("conversion", false, "print only the conversion to start from")
	return remote(cmd, completeType, func(c *call) error {
		from, err := c.schemaByName(c.args[0], c.args[1])
		if err != nil {
			return err
		}
		to, err := c.schemaByName(c.args[0], argOr(c.args, 2, ""))
		if err != nil {
			return err
		}
		draft, notes := from.DraftConversion(to)
		if *onlyConversion {
			if draft == nil {
				return usageErrorf("a conversion is between records of two majors, and not from %s to %s", from, to)
			}
			return c.printDraft(draft, notes)
		}

		c.printDifferences(from.Diff(to))
		if draft == nil || c.out.asJSON { // Scripts expect each line of JSON to be a difference.
			return nil
		}
		c.out.linef("")
		return c.printDraft(draft, notes)
	})
}

func (c *call) printDifferences(differences []schemareg.Difference) {
	printTable(c.out, differences, []any{"FIELD", "WHAT", "FROM", "TO"}, func(d schemareg.Difference) []any {
		return []any{cmp.Or(d.Path, "(the type)"), d.What, cmp.Or(d.From, "-"), cmp.Or(d.To, "-")}
	})
}

// printDraft prints a conversion as the YAML of a folder, with the notes as comments.
func (c *call) printDraft(draft *schemareg.Conversion, notes map[string]string) error {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(map[string][]draftYAML{"conversions": {newDraftYAML(draft, notes)}}); err != nil {
		return fmt.Errorf("write the conversion as YAML: %w", err)
	}
	c.out.result(draft, func() {
		c.out.linef("# A conversion to start from. Replace each TODO, and check that nothing under drops is needed.")
		for line := range strings.Lines(text.String()) {
			c.out.linef("%s", strings.TrimSuffix(line, "\n"))
		}
	})
	return nil
}

// draftYAML is a conversion whose fields and drops have comments.
type draftYAML struct {
	Type   string                `yaml:"type"`
	From   int                   `yaml:"from"`
	To     int                   `yaml:"to"`
	Fields map[string]*yaml.Node `yaml:"fields,omitempty"`
	Drops  []*yaml.Node          `yaml:"drops,omitempty"`
}

func newDraftYAML(draft *schemareg.Conversion, notes map[string]string) draftYAML {
	withNote := func(text, path string) *yaml.Node {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, LineComment: notes[path]}
	}
	result := draftYAML{Type: draft.Type, From: draft.From, To: draft.To, Fields: map[string]*yaml.Node{}}
	for path, text := range draft.Fields {
		result.Fields[path] = withNote(text, path)
	}
	for _, path := range draft.Drops {
		result.Drops = append(result.Drops, withNote(path, path))
	}
	return result
}
