package cli

import (
	"github.com/spf13/pflag"

	"github.com/statestored/statestored/internal/foreign"
)

// foreignFlags say how to reach another schema registry, given its URL.
type foreignFlags struct {
	auth  string
	trust trustFlags
}

// add adds the flags PREFIX-auth and PREFIX-ca.
func (f *foreignFlags) add(flags *pflag.FlagSet, prefix string) {
	flags.StringVar(&f.auth, prefix+"-auth", "",
		"that registry's Basic credentials, as `USER:PASSWORD`; the flag's variable keeps them out of the process list")
	flags.StringVar(&f.trust.authorities, prefix+"-ca", "",
		"a PEM `file` of the authorities to trust for that registry, in place of the system's")
}

// client returns a client of the registry at a URL. It does not connect yet.
func (f *foreignFlags) client(url string) (*foreign.Client, error) {
	tlsConfig, err := f.trust.config()
	if err != nil {
		return nil, err
	}
	return foreign.New(foreign.Options{URL: url, UserInfo: f.auth, TLS: tlsConfig})
}

// upstreamFlags name the registry to which a server leaves its schema ids.
type upstreamFlags struct {
	url string
	foreignFlags
}

func (f *upstreamFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "upstream-registry", "",
		"the `URL` of a Confluent schema registry that gives the ids; an unknown id is fetched from there")
	f.foreignFlags.add(flags, "upstream-registry")
}

// open returns a client of the upstream registry, or nil if the server has none.
func (f *upstreamFlags) open() (*foreign.Client, error) {
	if *f == (upstreamFlags{}) {
		return nil, nil
	}
	if f.url == "" {
		return nil, usageErrorf("--upstream-registry-auth and --upstream-registry-ca need --upstream-registry")
	}
	client, err := f.client(f.url)
	if err != nil {
		return nil, usageErrorf("--upstream-registry: %v", err)
	}
	return client, nil
}
