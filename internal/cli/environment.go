package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The keys of the annotations that this file puts on commands and flags.
const (
	// environmentFlagsKey is on a command. It lists the only flags that variables may set.
	environmentFlagsKey = "environment-flags"
	// setByVariableKey is on a flag that got its value from a variable.
	setByVariableKey = "set-by-variable"
)

// getenvKey is the context key of the function that reads environment variables.
type getenvKey struct{}

// withEnvironment puts getenv in the root command's context. Shell completion finds
// it there too, although cobra runs none of a command's hooks to complete it.
func withEnvironment(ctx context.Context, getenv func(string) string) context.Context {
	return context.WithValue(ctx, getenvKey{}, getenv)
}

// limitEnvironment lets variables set only the named flags of cmd. By default they can set any flag.
// It is for a command whose other flags describe one call, and must not be set unseen.
func limitEnvironment(cmd *cobra.Command, flags ...string) {
	cmd.Annotations = map[string]string{environmentFlagsKey: strings.Join(flags, " ")}
}

// allowEnvironment adds flags to those of an earlier call of limitEnvironment.
func allowEnvironment(cmd *cobra.Command, flags ...string) {
	cmd.Annotations[environmentFlagsKey] += " " + strings.Join(flags, " ")
}

// limitEnvironmentToFlagsSoFar keeps variables from setting the flags that cmd gets after this call.
func limitEnvironmentToFlagsSoFar(cmd *cobra.Command) {
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	limitEnvironment(cmd, names...)
}

// readEnvironment sets each flag that is not on the command line from its variable.
// For example, --max-envelope reads STATESTORED_MAX_ENVELOPE. An empty variable is ignored.
func readEnvironment(cmd *cobra.Command) error {
	getenv := cmd.Root().Context().Value(getenvKey{}).(func(string) string)
	allowed, limited := cmd.Annotations[environmentFlagsKey]
	var errs []error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed || limited && !slices.Contains(strings.Fields(allowed), flag.Name) {
			return
		}
		variable := "STATESTORED_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		// An environment file saved on Windows leaves a CR after each value.
		value := strings.TrimSpace(getenv(variable))
		if value == "" {
			return
		}
		flag.Changed = true
		_ = cmd.Flags().SetAnnotation(flag.Name, setByVariableKey, []string{variable}) // The flag exists.
		if err := flag.Value.Set(value); err != nil {
			errs = append(errs, fmt.Errorf("%s: %s", variable, escape(err.Error())))
		}
	})
	return errors.Join(errs...)
}

// onCommandLine reports whether the user typed a flag, as opposed to setting its variable or neither.
func onCommandLine(cmd *cobra.Command, name string) bool {
	flag := cmd.Flags().Lookup(name)
	return flag.Changed && flag.Annotations[setByVariableKey] == nil
}
