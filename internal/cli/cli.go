// Package cli is the statestored command.
//
// Each command is in the file of its name. The other files hold what commands share:
// remote.go connects a command to a server, store.go opens a store directly,
// input.go and output.go read and print, and exit.go reports a failure.
package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"
)

// Run runs the command that args name, until the command ends or ctx is done, and
// returns the exit code. args does not include the program's name.
func Run(
	ctx context.Context, args []string, getenv func(string) string, stdin io.Reader, stdout, stderr io.Writer,
) int {
	root := rootCommand()
	root.SetContext(withEnvironment(ctx, getenv))
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Cobra's errors have no type. They are told from a command's own by coming before this hook has passed.
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := readEnvironment(cmd); err != nil {
			return err
		}
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		parsed = true
		return nil
	}

	cmd, err := root.ExecuteC()
	switch {
	case err == nil:
		return exitOK
	case !parsed:
		return reportFailure(cmd, exitUsage, escapeParseError(err))
	default:
		return reportFailure(cmd, exitCodeOf(err), escapeCommandError(err, args))
	}
}

// rootCommand returns the tree of all commands.
func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "statestored",
		Short:         "Keep the latest Avro value of each topic, with the schemas needed to read it",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addSection(root, "Values:",
		getCommand(), putCommand(), patchCommand(), deleteCommand(), listCommand(), countCommand(),
		treeCommand(), watchCommand(),
		historyCommand(), loadCommand(), migrateCommand(), decodeCommand(), subscriptionCommand())
	addSection(root, "Registry:",
		schemaCommand(), topicCommand(), conversionCommand(), ackCommand(), syncCommand(), eventsCommand(),
		genCommand())
	addSection(root, "Operation:",
		serveCommand(), demoCommand(), tokenCommand(), exportCommand(), importCommand(), verifyCommand(),
		compactCommand(), versionCommand())
	escapeWhatCobraEchoes(root)
	return root
}

// addSection adds commands that the help lists together, under a title.
func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// group returns a command that only holds subcommands. Run alone, it prints its help.
func group(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(subcommands...)
	return cmd
}

// require makes it a usage error to leave out any of the flags, which cmd must already have.
func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}

// argOr returns the argument at index i, or fallback if that argument is absent or empty.
func argOr(args []string, i int, fallback string) string {
	if i >= len(args) || args[i] == "" {
		return fallback
	}
	return args[i]
}
