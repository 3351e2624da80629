package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/statestore/boltstore"
)

func compactCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "compact",
		Short: "Shrink a store's file",
		Long: "Shrink a store's file by the room that deleted values have left in it. Stop the server first.\n\n" +
			"It writes a copy beside the file, and replaces the file only when the copy is on disk.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if looksLikeAServer.MatchString(path) {
				return errors.New("compact is for a store in a file; Redis frees its memory by itself")
			}
			before, after, err := boltstore.Compact(cmd.Context(), path)
			if err != nil {
				return err
			}
			out := output{w: cmd.OutOrStdout()}
			out.linef("Compacted %s from %d to %d bytes.", path, before, after)
			return out.flush()
		},
	}
	cmd.Flags().StringVar(&path, "store", "statestored.db", "the store's `file`")
	return cmd
}
