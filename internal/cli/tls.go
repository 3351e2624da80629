package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/spf13/pflag"
)

// tlsFlags name the server's certificate.
type tlsFlags struct{ cert, key string }

func (f *tlsFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.cert, "tls-cert", "", "a PEM `file` with the certificate chain, to serve HTTPS")
	flags.StringVar(&f.key, "tls-key", "", "a PEM `file` with its private key")
}

// config returns nil for no TLS. It reads the files again as connections come, at
// most once a second, so that a renewed certificate needs no restart.
func (f *tlsFlags) config(log *slog.Logger) (*tls.Config, error) {
	if (f.cert == "") != (f.key == "") {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	if f.cert == "" {
		return nil, nil
	}
	first, err := tls.LoadX509KeyPair(f.cert, f.key)
	if err != nil {
		return nil, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
	}
	var mu sync.Mutex
	current, readAt, failing := &first, time.Now(), false
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) > time.Second {
			renewed, err := tls.LoadX509KeyPair(f.cert, f.key)
			if err == nil {
				current = &renewed
			} else if !failing {
				log.Warn("keeping the last certificate, as its files cannot be read", "error", err)
			}
			readAt, failing = time.Now(), err != nil
		}
		return current, nil
	}}, nil
}

// trustFlags say how to meet another server over TLS.
type trustFlags struct{ authorities, cert, key string }

// config returns nil if they say nothing.
func (f *trustFlags) config() (*tls.Config, error) {
	if *f == (trustFlags{}) {
		return nil, nil
	}
	config := new(tls.Config)
	if f.authorities != "" {
		pem, err := os.ReadFile(f.authorities)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", f.authorities)
		}
	}
	if f.cert != "" || f.key != "" {
		pair, err := tls.LoadX509KeyPair(f.cert, cmp.Or(f.key, f.cert))
		if err != nil {
			return nil, fmt.Errorf("reading the client certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
