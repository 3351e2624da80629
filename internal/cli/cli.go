// Package cli is the statestored command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Exit codes.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
	exitDrift   = 3
)

// Run runs the command until it ends or ctx does, and returns its exit code.
func Run(ctx context.Context, args []string, getenv func(string) string, stdout, stderr io.Writer) int {
	code := exitUsage // until the command line is understood
	root := &cobra.Command{
		Use:           "statestored",
		Short:         "Keep the latest Avro value of each topic, with the schemas needed to read it",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := readEnvironment(cmd.Flags(), getenv); err != nil {
				return err
			}
			if err := cmd.ValidateRequiredFlags(); err != nil {
				return err
			}
			code = exitFailure
			return nil
		},
	}
	root.AddCommand(serveCommand(), syncCommand(), tokenCommand(), exportCommand(), importCommand(), verifyCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if errors.Is(err, errDrift) {
		code = exitDrift
	}
	message := fmt.Sprintf("statestored: %v\n", err)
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

// readEnvironment gives each flag that was not passed its STATESTORED_<FLAG>.
func readEnvironment(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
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
