package cli

import (
	"context"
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
	url   string
	token string
	trust trustFlags
}

func (f *serverFlags) add(flags *pflag.FlagSet, defaultURL string) {
	flags.StringVar(&f.url, "server", defaultURL, "the server's `URL`")
	flags.StringVar(&f.token, "token", "", "a bearer token; STATESTORED_TOKEN keeps it out of the process list")
	flags.StringVar(&f.trust.authorities, "server-ca", "",
		"a PEM `file` of the authorities to trust for https://, in place of the system's")
}

// withClient calls run with a client of the server, and closes the client afterwards.
// If run fails for lack of a token or of a trusted certificate, the error names the flag to give.
func (f *serverFlags) withClient(run func(*client.Client) error) error {
	tlsConfig, err := f.trust.config()
	if err != nil {
		return err
	}
	opts := client.Options{Token: f.token}
	if tlsConfig != nil {
		opts.HTTPClient = &http.Client{Transport: &http.Transport{
			Proxy:             http.ProxyFromEnvironment,
			TLSClientConfig:   tlsConfig,
			ForceAttemptHTTP2: true,
		}}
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

// A call is one run of a command that talks to a server.
type call struct {
	ctx    context.Context
	cmd    *cobra.Command
	args   []string
	client *client.Client
	out    *output
}

// remote turns cmd into a command that talks to a server, and returns it. It adds --json and the
// flags that find the server. The command then calls run with a client, and flushes the output.
// complete suggests the first argument. If complete is nil, the shell suggests file names.
func remote(cmd *cobra.Command, complete completer, run func(*call) error) *cobra.Command {
	var server serverFlags
	var out output
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&out.asJSON, "json", false, "print JSON, one line for each result")
	server.add(cmd.Flags(), client.DefaultURL)
	limitEnvironment(cmd, "server", "token", "server-ca")
	cmd.ValidArgsFunction = completeFirstArgument(&server, complete)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out.w = cmd.OutOrStdout()
		err := server.withClient(func(c *client.Client) error {
			return run(&call{ctx: cmd.Context(), cmd: cmd, args: args, client: c, out: &out})
		})
		flushErr := out.flush()
		if err == nil {
			return flushErr
		}
		if cmd.Context().Err() != nil {
			return err // The user has interrupted the command, and needs no advice.
		}
		if errors.Is(err, statestore.ErrMajorMismatch) && cmd.Flags().Lookup("version") == nil {
			return withConversionHint(err)
		}
		return withHint(withProblems(err))
	}
	return cmd
}

// unlessInterrupted returns err, or nil if the user has interrupted the command.
// It is for commands that go on until they are stopped.
func (c *call) unlessInterrupted(err error) error {
	if c.ctx.Err() == nil {
		return err
	}
	return nil
}

// notef prints one line to standard error.
func (c *call) notef(format string, args ...any) { notef(c.cmd, format, args...) }
