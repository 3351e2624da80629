package testkit

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A Certificate is valid for 127.0.0.1, both as a server's and as a client's. It is its own authority.
type Certificate struct {
	CertFile, KeyFile string
	// Config is for a client that presents the certificate and trusts no other.
	Config *tls.Config
}

// Certify makes a new certificate, and writes it to cert.pem and key.pem in dir.
func Certify(t testing.TB, dir string) *Certificate {
	t.Helper()
	template := certificateTemplate("test", "127.0.0.1")
	template.IsCA = true
	key := newKey()
	c := &Certificate{}
	c.CertFile, c.KeyFile = writeCertificate(t, dir, template, key, template, key)
	pair := Must(tls.LoadX509KeyPair(c.CertFile, c.KeyFile))
	c.Config = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}
	c.Config.RootCAs.AddCert(pair.Leaf)
	return c
}

// Issue makes a certificate that c signs, and that is valid only for the given host names and IP addresses.
func (c *Certificate) Issue(t testing.TB, hosts ...string) (certFile, keyFile string) {
	t.Helper()
	authority := c.Config.Certificates[0]
	template := certificateTemplate("issued", hosts...)
	return writeCertificate(t, t.TempDir(), template, newKey(), authority.Leaf, authority.PrivateKey)
}

func newKey() *ecdsa.PrivateKey { return Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func certificateTemplate(name string, hosts ...string) *x509.Certificate {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		BasicConstraintsValid: true,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

// writeCertificate signs a certificate for key, and writes both to dir.
func writeCertificate(
	t testing.TB, dir string, template *x509.Certificate, key *ecdsa.PrivateKey,
	signer *x509.Certificate, signerKey crypto.PrivateKey,
) (certFile, keyFile string) {
	t.Helper()
	certDER := Must(x509.CreateCertificate(rand.Reader, template, signer, key.Public(), signerKey))
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(key))})
	certFile = filepath.Join(dir, "cert.pem")
	keyFile = filepath.Join(dir, "key.pem")
	Check(t, os.WriteFile(certFile, certPEM, 0o600))
	Check(t, os.WriteFile(keyFile, keyPEM, 0o600))
	return certFile, keyFile
}
