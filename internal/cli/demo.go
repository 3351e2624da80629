package cli

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/cli/demo"
)

func demoCommand() *cobra.Command {
	f := serveFlags{alongside: demo.Start}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Serve a simulated fleet from a temporary store",
		Long:  "Serve a simulated fleet from a temporary store. Open the URL that it logs in a browser.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.MkdirTemp("", "statestored-demo")
			if err != nil {
				return err
			}
			f.store.location = filepath.Join(dir, "demo.db")
			f.mqttMayMove = !cmd.Flags().Changed("mqtt-listen") // A broker on this machine must not stop the demo.
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			err = f.serve(cmd.Context(), log)
			return errors.Join(err, os.RemoveAll(dir))
		},
	}
	f.addListen(cmd.Flags(), "127.0.0.1:1883")
	f.access.add(cmd.Flags())
	return cmd
}
