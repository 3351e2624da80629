package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/storage"
)

// version is the tag or commit that Go recorded in the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(info.Main.Version, "(devel)")
	}
	return "(devel)"
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version, and the newest storage format that it reads", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := output{w: cmd.OutOrStdout()}
			out.printf("statestored %s, format %d, %s %s/%s", version(), storage.FormatVersion, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return out.err
		},
	}
}
