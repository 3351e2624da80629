package cli

import (
	"github.com/spf13/cobra"

	"github.com/statestored/statestored/client"
)

// remote makes a command one that talks to a server.
func remote(cmd *cobra.Command, run func(c *client.Client, args []string) error) *cobra.Command {
	var server string
	var opts client.Options
	cmd.Flags().StringVar(&server, "server", client.DefaultURL, "the server's `URL`")
	cmd.Flags().StringVar(&opts.Token, "token", "", "a bearer token; STATESTORED_TOKEN keeps it out of the process list")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		c, err := client.New(server, opts)
		if err != nil {
			return err
		}
		defer c.Close() //nolint:errcheck // It cannot fail.
		return run(c, args)
	}
	return cmd
}
