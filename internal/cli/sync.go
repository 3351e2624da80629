package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/schemareg"
)

// errDrift is the error of 'sync --check' when it finds a difference.
var errDrift = errors.New("the folder and the server differ")

type syncFlags struct {
	check bool
	only  schemareg.Selection
}

func syncCommand() *cobra.Command {
	var f syncFlags
	cmd := &cobra.Command{
		Use:   "sync DIR",
		Short: "Apply a folder of schemas, conversions and topic definitions to a server",
		Long: "Apply a folder's .avsc and .avpr files and its YAML catalogues to a server, all of them or none.\n\n" +
			"It prints + for each change, and - for what only the server has, which stays.",
		Example: "  statestored sync registry\n" +
			"  statestored sync registry --check --type 'shop.*'",
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.check, "check", false, "change nothing, and exit with 3 if the folder and the server differ")
	flags.StringSliceVar(&f.only.Types, "type", nil,
		"with --check, look only at these `types` and their definitions; * stands for any text")
	flags.StringSliceVar(&f.only.Definitions, "definition", nil,
		"with --check, look only at the definitions with these `names`, besides any --type")
	return remote(cmd, nil, f.run)
}

func (f *syncFlags) run(c *call) error {
	opts := schemareg.SyncOptions{Check: f.check}
	if c.cmd.Flags().Changed("type") || c.cmd.Flags().Changed("definition") {
		if !f.check {
			return usageErrorf("--type and --definition limit a --check; a folder is applied whole")
		}
		opts.Only = &f.only
	}
	fsys, err := openFolder(c.args[0])
	if err != nil {
		return err
	}
	report, err := c.client.Registry().Sync(c.ctx, fsys, opts)
	if err != nil {
		return err
	}
	c.out.result(report, func() {
		c.printWarnings("", report.Warnings)
		f.printReport(c.out, report)
	})
	if f.check && hasDifferences(report) {
		return errDrift
	}
	return nil
}

func hasDifferences(report schemareg.SyncReport) bool {
	return len(report.Changes) > 0 || len(report.Undeclared) > 0
}

// printReport prints a line for each difference between the folder and the server, and then their counts.
func (f *syncFlags) printReport(out *output, report schemareg.SyncReport) {
	if !hasDifferences(report) {
		out.linef("The folder and the server agree.")
		return
	}
	for _, change := range report.Changes {
		out.linef("+ %s %s", change.Kind, describeEvent(change))
	}
	for _, undeclared := range report.Undeclared {
		out.linef("- only on the server: %s", describeUndeclared(undeclared))
	}
	label := "Changes applied"
	if f.check {
		label = "Changes to apply"
	}
	out.linef("%s: %d. Only on the server: %d.", label, len(report.Changes), len(report.Undeclared))
}

// describeUndeclared names something that the server has and the folder does not.
func describeUndeclared(u schemareg.Undeclared) string {
	switch {
	case u.From > 0:
		return "the conversion of " + describeConversion(u.Type, u.From, u.To)
	case u.Withdrawn:
		return fmt.Sprintf("%q has withdrawn major %d, in %s", u.Consumer, u.Major, u.Definition)
	case u.Consumer != "" && u.Major == 0:
		return fmt.Sprintf("the consumer %q, in %s", u.Consumer, u.Definition)
	case u.Consumer != "":
		return fmt.Sprintf("%q reads major %d, in %s", u.Consumer, u.Major, u.Definition)
	case u.Definition != "":
		return "the definition " + u.Definition
	}
	return fmt.Sprintf("%s %s", u.Type, u.Version)
}
