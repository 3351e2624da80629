// Package cli is the statestored command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Run runs the command until it ends or ctx does, and returns its exit code.
func Run(ctx context.Context, args []string, getenv func(string) string, stdin io.Reader, stdout, stderr io.Writer) int {
	understood := false
	root := &cobra.Command{
		Use:           "statestored",
		Short:         "Keep the latest Avro value of each topic, with the schemas needed to read it",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := readEnvironment(cmd, getenv); err != nil {
				return err
			}
			if err := cmd.ValidateRequiredFlags(); err != nil {
				return err
			}
			understood = true
			return nil
		},
	}
	for _, g := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Values:", []*cobra.Command{getCommand(), putCommand(), deleteCommand(), listCommand(), treeCommand(), watchCommand(), loadCommand(), decodeCommand(), subscriptionCommand()}},
		{"Registry:", []*cobra.Command{schemaCommand(), topicCommand(), ackCommand(), syncCommand(), eventsCommand()}},
		{"Operation:", []*cobra.Command{serveCommand(), demoCommand(), tokenCommand(), exportCommand(), importCommand(), verifyCommand(), versionCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for _, cmd := range g.commands {
			cmd.GroupID = g.title
			root.AddCommand(cmd)
		}
	}
	root.SetContext(context.WithValue(ctx, environmentKey{}, getenv))
	root.SetIn(stdin)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteC()
	if err == nil {
		return exitOK
	}
	code, message := exitCodeOf(err), safe(fmt.Sprintf("statestored: %v\n", err))
	if !understood {
		code = exitUsage
	}
	if code == exitUsage {
		message += fmt.Sprintf("Try '%s --help'.\n", cmd.CommandPath())
	}
	_, _ = io.WriteString(stderr, message) // There is nowhere else to say it.
	return code
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}

const fromEnvironment = "variable"

func onCommandLine(cmd *cobra.Command, name string) bool {
	f := cmd.Flags().Lookup(name)
	return f.Changed && f.Annotations[fromEnvironment] == nil
}

// environmentKey is that of a context's getenv, which completions need as they run no hooks.
type environmentKey struct{}

// onlyVariables is the annotation of a command whose other flags are about one
// call, so that no variable may set them.
const onlyVariables = "variables"

// readEnvironment gives each flag that was not passed its STATESTORED_<FLAG>.
func readEnvironment(cmd *cobra.Command, getenv func(string) string) (err error) {
	flags := cmd.Flags()
	flags.VisitAll(func(f *pflag.Flag) {
		if only, limited := cmd.Annotations[onlyVariables]; limited && !slices.Contains(strings.Fields(only), f.Name) {
			return
		}
		name := "STATESTORED_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		// An environment file saved on Windows leaves a CR after each value.
		if value := strings.TrimSpace(getenv(name)); value != "" && !f.Changed {
			f.Changed = true
			_ = flags.SetAnnotation(f.Name, fromEnvironment, []string{name}) // The flag exists.
			if setErr := f.Value.Set(value); setErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, setErr))
			}
		}
	})
	return err
}
