package cli

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/statestore"
)

// serverFlags say which server to talk to, and as whom.
type serverFlags struct {
	url, token string
	trust      trustFlags
}

func (f *serverFlags) add(flags *pflag.FlagSet, defaultURL string) {
	flags.StringVar(&f.url, "server", defaultURL, "the server's `URL`")
	flags.StringVar(&f.token, "token", "", "a bearer token; STATESTORED_TOKEN keeps it out of the process list")
	flags.StringVar(&f.trust.authorities, "server-ca", "", "a PEM `file` of the authorities to trust for https://, in place of the system's")
}

func (f *serverFlags) use(run func(*client.Client) error) error {
	opts := client.Options{Token: f.token}
	config, err := f.trust.config()
	if err != nil {
		return err
	}
	if config != nil {
		opts.HTTPClient = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true}}
	}
	c, err := client.New(f.url, opts)
	if err != nil {
		return err
	}
	defer c.Close() //nolint:errcheck // It cannot fail.
	err = run(c)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("%w; to trust that authority, give its certificate to --server-ca", err)
	}
	if errors.Is(err, statestore.ErrUnauthenticated) && f.token == "" {
		return errors.New("the server needs a token; give one with --token or STATESTORED_TOKEN")
	}
	return err
}

// remote makes a command one that talks to a server.
func remote(cmd *cobra.Command, run func(c *client.Client, args []string) error) *cobra.Command {
	var server serverFlags
	server.add(cmd.Flags(), client.DefaultURL)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return server.use(func(c *client.Client) error { return run(c, args) })
	}
	return cmd
}
