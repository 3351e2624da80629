package cli

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/internal/errcode"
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

// A call is one run of a command that talks to a server.
type call struct {
	*client.Client
	*output
	ctx  context.Context
	cmd  *cobra.Command
	args []string
}

// A completer suggests the next argument.
type completer func(c *call, typed string) ([]string, cobra.ShellCompDirective)

// remote makes a command one that talks to a server. complete, if given, suggests its first argument.
func remote(cmd *cobra.Command, complete completer, run func(*call) error) *cobra.Command {
	var server serverFlags
	out := new(output)
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&out.asJSON, "json", false, "print JSON, one line for each result")
	server.add(cmd.Flags(), client.DefaultURL)
	cmd.Annotations = map[string]string{onlyVariables: "server token server-ca"}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		out.w = cmd.OutOrStdout()
		err := server.use(func(c *client.Client) error { return run(&call{c, out, cmd.Context(), cmd, args}) })
		if err = cmp.Or(err, out.flush()); err != nil && out.flush() == nil {
			err = fmt.Errorf("%w%s", err, listProblems(err))
		}
		if hint := hints[errcode.Of(err)]; hint != "" && cmd.Context().Err() == nil {
			err = fmt.Errorf("%w\n%s", err, hint)
		}
		return err
	}
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, typed string) (found []string, directive cobra.ShellCompDirective) {
		if complete == nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		ctx, cancel := context.WithTimeout(cmd.Root().Context(), 2*time.Second)
		defer cancel()
		getenv, _ := ctx.Value(environmentKey{}).(func(string) string)
		_ = readEnvironment(cmd, getenv) // A completion has nobody to tell of errors.
		_ = server.use(func(c *client.Client) error {
			found, directive = complete(&call{Client: c, ctx: ctx}, typed)
			return nil
		})
		return found, directive | cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}
