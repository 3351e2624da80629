package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/statestored/statestored/internal/foreign"
	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/server/caller"
)

// minConnections leaves room for one stream and one other request.
const minConnections = 2

// minMemory is the smallest memory budget. A number below it was surely meant in another unit.
const minMemory = 1 << 20

// A Config holds a server's settings. Each field is a flag of "statestored serve", and errors
// name the settings by their flags.
type Config struct {
	// Listen is the address, as host:port. The port 0 picks a free one.
	Listen string
	// MQTTListen is the address for MQTT, or "" for none.
	MQTTListen string
	// MQTTMayMove lets MQTT take a free port if that of MQTTListen is taken. It is for the demo, and has no flag.
	MQTTMayMove bool
	// MaxConnections bounds the open connections. It must be at least 2.
	MaxConnections int
	// MaxMemory is the memory budget in bytes, or 0 for the default.
	MaxMemory int

	// CertFile and KeyFile are PEM files. With both, the server speaks TLS.
	CertFile, KeyFile string

	// TokenFile is the path of a file of static tokens, or "".
	TokenFile string
	// Issuer says whose JWTs to accept. With no URL, the server accepts none.
	Issuer auth.IssuerOptions

	// InsecureNoAuth lets a server with neither TokenFile nor Issuer listen beyond loopback.
	InsecureNoAuth bool
	// AllowedHosts are the names of a server without authentication, besides localhost.
	AllowedHosts []string
	// CORSOrigins are the origins whose pages may call the server.
	CORSOrigins []string

	// Upstream reads the registry to which the server leaves its schema ids. It may be nil.
	Upstream *foreign.Client
}

func (c *Config) hasAuthentication() bool { return c.TokenFile != "" || c.Issuer.URL != "" }

// addresses returns the addresses for HTTP and for MQTT. The second is nil if the server has no MQTT.
func (c *Config) addresses() (web, devices *net.TCPAddr, err error) {
	web, err = resolve("--listen", c.Listen, "127.0.0.1:7470")
	if err == nil && c.MQTTListen != "" {
		devices, err = resolve("--mqtt-listen", c.MQTTListen, "127.0.0.1:1883")
	}
	return web, devices, err
}

func resolve(flag, text, example string) (*net.TCPAddr, error) {
	if _, _, err := net.SplitHostPort(text); err != nil {
		return nil, fmt.Errorf("%s takes host:port, such as %s, not %q", flag, example, text)
	}
	address, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return address, nil
}

// check refuses settings that are incomplete or unsafe. exposed says that the server would
// listen beyond loopback.
func (c *Config) check(exposed bool) error {
	switch {
	case c.MaxConnections < minConnections:
		return fmt.Errorf("--max-connections must be at least %d", minConnections)
	case c.MaxMemory != 0 && c.MaxMemory < minMemory:
		return fmt.Errorf("--max-memory must be at least 1MiB, not %d bytes", c.MaxMemory)
	case (c.Issuer.URL == "") != (c.Issuer.Audience == ""):
		return errors.New("--oidc-issuer and --oidc-audience go together")
	case c.Issuer.URL == "" && (len(c.Issuer.ScopeClaims) > 0 || len(c.Issuer.Roles) > 0):
		return errors.New("--oidc-scope-claim and --oidc-role need --oidc-issuer")
	case exposed && !c.hasAuthentication() && !c.InsecureNoAuth:
		return errors.New("without authentication, anybody who reaches this address can read and change everything; " +
			"give --token-file or --oidc-issuer, or accept that with --insecure-no-auth")
	case (c.CertFile == "") != (c.KeyFile == ""):
		return errors.New("--tls-cert and --tls-key go together")
	}
	return nil
}

// openAccess reads the token file and asks the issuer, as far as the server has them.
// The token file is followed until ctx ends.
func (c *Config) openAccess(ctx context.Context, log *slog.Logger) (caller.Access, error) {
	origins, err := parseOrigins(c.CORSOrigins)
	if err != nil {
		return caller.Access{}, err
	}
	access := caller.Access{
		Hosts:          c.AllowedHosts,
		Origins:        origins,
		MaxConnections: c.MaxConnections,
		MaxMemory:      c.MaxMemory,
	}
	if c.Upstream != nil {
		access.Upstream = foreign.NewUpstream(c.Upstream, log)
		log.Info("schema ids are left to an upstream registry", "upstream", c.Upstream.String())
	}
	if !c.hasAuthentication() {
		return access, nil
	}
	authenticator := new(auth.Authenticator)
	if c.TokenFile != "" {
		file, err := auth.OpenTokenFile(ctx, c.TokenFile, log)
		if err != nil {
			return caller.Access{}, err
		}
		authenticator.File = file
	}
	if c.Issuer.URL != "" {
		issuer, err := auth.OpenIssuer(ctx, c.Issuer)
		if err != nil {
			return caller.Access{}, err
		}
		authenticator.Issuer = issuer
	}
	access.Auth = authenticator
	return access, nil
}
