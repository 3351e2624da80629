package auth_test

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/testing/testkit"
)

// describe writes a credential as "tenant/identity [read] [write] registry admin".
func describe(c *caller.Credential) string {
	return fmt.Sprint(c.Tenant, "/", c.Identity, " ", c.Read, c.Write, " ", c.Registry, c.Admin)
}

func wantCredential(t *testing.T, a *auth.Authenticator, token, want string) *caller.Credential {
	t.Helper()
	c, err := a.Authenticate(t.Context(), token)
	if err != nil || describe(c) != want {
		t.Fatalf("got %+v, %v; want %s", c, err, want)
	}
	return c
}

func wantRefused(t *testing.T, a *auth.Authenticator, token string, want error, says string) {
	t.Helper()
	_, err := a.Authenticate(t.Context(), token)
	testkit.WantError(t, err, want, says)
	if err != nil && strings.Contains(err.Error(), token) {
		t.Errorf("%q has the token", err)
	}
}

// follow returns an authenticator that follows a token file, and its log.
func follow(t *testing.T, path string) (*auth.Authenticator, *testkit.Buffer) {
	log := new(testkit.Buffer)
	file := testkit.Must(auth.OpenTokenFile(t.Context(), path, slog.New(slog.NewTextHandler(log, nil))))
	return &auth.Authenticator{File: file}, log
}

var ops = auth.Token{Identity: "ops", Scopes: []string{"admin"}}

const opsCredential = "default/ops [>] [>] true true"

func wantRevoked(t *testing.T, c *caller.Credential, want bool) {
	t.Helper()
	if revoked := c.Revoked.Err() != nil; revoked != want {
		t.Errorf("%s: revoked is %t, want %t", describe(c), revoked, want)
	}
}

// save writes a token file, and lets the simulated second pass within which changes take effect.
func save(t *testing.T, path, text string) {
	testkit.Check(t, os.WriteFile(path, []byte(text), 0o600))
	time.Sleep(time.Second)
	synctest.Wait()
}

func TestATokenFileIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "tokens")
		firstSecret := testkit.Must(auth.NewToken(path, ops))
		firstLine := string(testkit.Read(t, path))
		a, log := follow(t, path)
		first := wantCredential(t, a, firstSecret, opsCredential)
		wantRefused(t, a, firstSecret+"x", errcode.Unauthenticated, "not known")

		// A new token works at once. Its identity is one id, whatever characters it has.
		host := auth.Token{Identity: "a.*", Tenant: "acme", Scopes: []string{"write:Host.{identity}.>", "registry"}}
		secondSecret := testkit.Must(auth.NewToken(path, host))
		second := wantCredential(t, a, secondSecret, "acme/a.* [] [Host.a~2E~2A.>] true false")
		text := string(testkit.Read(t, path))
		if strings.Contains(text, firstSecret) || strings.Contains(text, secondSecret) {
			t.Errorf("the file holds a secret: %s", text)
		}

		// A secret that is pasted over its line revokes that token alone, and stays out of the log.
		save(t, path, firstLine+secondSecret+"\n")
		wantRevoked(t, first, false)
		wantRevoked(t, second, true)
		wantRefused(t, a, secondSecret, errcode.Unauthenticated, "not known")
		if !strings.Contains(log.String(), "line 2") || strings.Contains(log.String(), secondSecret) {
			t.Errorf("the log has: %s", log)
		}

		// A changed line revokes the old credential, and gives a new one.
		save(t, path, strings.Replace(firstLine, "admin", "read:>", 1))
		wantRevoked(t, first, true)
		changed := wantCredential(t, a, firstSecret, "default/ops [>] [] false false")

		testkit.Check(t, os.Remove(path))
		<-changed.Revoked.Done()
	})
}

func TestAHalfSavedTokenFileRevokesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "tokens")
		secret := testkit.Must(auth.NewToken(path, ops))
		whole := string(testkit.Read(t, path))
		a, _ := follow(t, path)
		credential := wantCredential(t, a, secret, opsCredential)
		save(t, path, whole)

		testkit.Check(t, os.WriteFile(path, nil, 0o600))
		time.Sleep(300 * time.Millisecond) // Exactly one poll sees the empty file.
		wantCredential(t, a, secret, opsCredential)
		save(t, path, whole)
		wantRevoked(t, credential, false)
	})
}

func TestATokenFileAsPeopleSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens")
	first := testkit.Must(auth.NewToken(path, ops))
	text := "# für ops\n" + strings.TrimSpace(string(testkit.Read(t, path)))
	for name, saved := range testkit.SavedForms(text) {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "tokens")
			testkit.Check(t, os.WriteFile(path, saved, 0o600))
			second := testkit.Must(auth.NewToken(path, auth.Token{Identity: "jörg", Scopes: []string{"registry"}}))
			a, _ := follow(t, path)
			wantCredential(t, a, first, opsCredential)
			wantCredential(t, a, second, "default/jörg [] [] true false")
		})
	}
}

func TestBadTokens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens")
	for says, token := range map[string]auth.Token{
		"needs a scope":  {Identity: "a"},
		"unknown scope":  {Identity: "a", Scopes: []string{"root"}},
		`"read:Site.1"`:  {Identity: "a", Scopes: []string{"read:Site.1"}},
		"the identity":   {Identity: "a\n", Scopes: ops.Scopes},
		`the tenant "}"`: {Identity: "a", Tenant: "}", Scopes: ops.Scopes},
	} {
		if _, err := auth.NewToken(path, token); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %s", err, says)
		}
	}
	expired := testkit.Must(auth.NewToken(path, auth.Token{Identity: "a", Scopes: ops.Scopes, ExpiresAt: time.Now()}))
	a, _ := follow(t, path)
	wantRefused(t, a, expired, errcode.Unauthenticated, "expired")

	other := filepath.Join(t.TempDir(), "notes")
	testkit.Check(t, os.WriteFile(other, []byte("\nmy notes"), 0o600))
	_, appendErr := auth.NewToken(other, ops)
	_, openErr := auth.OpenTokenFile(t.Context(), other, slog.Default())
	if !strings.Contains(fmt.Sprint(appendErr), "line 2") || !strings.Contains(fmt.Sprint(openErr), "line 2") {
		t.Errorf("got %v and %v", appendErr, openErr)
	}
	if notes := string(testkit.Read(t, other)); notes != "\nmy notes" {
		t.Errorf("the other file now holds %q", notes)
	}
}

func trusting(t *testing.T, issuer *testkit.Issuer, tenantClaim string) *auth.Authenticator {
	opts := auth.IssuerOptions{URL: issuer.URL, Audience: testkit.Audience, IdentityClaim: "sub",
		TenantClaim: tenantClaim}
	return &auth.Authenticator{Issuer: testkit.Must(auth.OpenIssuer(t.Context(), opts))}
}

func TestJWTs(t *testing.T) {
	t.Parallel()
	issuer := testkit.StartIssuer(t)
	a := trusting(t, issuer, "tenant")
	expiry := time.Now().Add(time.Hour).Truncate(time.Second)
	good := issuer.Sign(testkit.Claims{
		"sub": "7", "tenant": "acme", "exp": expiry.Unix(),
		"scope": "openid read:Site.> read:users write:Sensor.{identity}.>",
	})
	credential := wantCredential(t, a, good, "acme/7 [Site.>] [Sensor.7.>] false false")
	if !credential.ExpiresAt.Equal(expiry) {
		t.Errorf("it expires at %v, want %v", credential.ExpiresAt, expiry)
	}
	withLists := issuer.Sign(testkit.Claims{"scp": []string{"registry"}, "aud": []string{"other", testkit.Audience}})
	wantCredential(t, a, withLists, "default/job [] [] true false")
	wantCredential(t, trusting(t, issuer, ""), good, "default/7 [Site.>] [Sensor.7.>] false false")

	for says, claims := range map[string]testkit.Claims{
		"audience":           {"aud": "other"},
		"different provider": {"iss": issuer.URL + "/other"},
		"has expired":        {"exp": time.Now().Unix() - 1},
		"expired":            {"exp": nil},
		"nbf":                {"nbf": time.Now().Add(time.Hour).Unix()},
		`claim "sub"`:        {"sub": nil},
		`claim "tenant"`:     {"tenant": nil},
		"the tenant":         {"tenant": "a:b"},
	} {
		wantRefused(t, a, issuer.Sign(claims), errcode.Unauthenticated, says)
	}
	parts := strings.Split(good, ".")
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + "."
	edited := parts[0] + "." + strings.Split(issuer.Sign(testkit.Claims{"scope": "admin"}), ".")[1] + "." + parts[2]
	for _, token := range []string{unsigned, edited, "x.y.z"} {
		wantRefused(t, a, token, errcode.Unauthenticated, "not valid")
	}
}

func TestAnIssuersKeys(t *testing.T) {
	t.Parallel()
	issuer, stranger := testkit.StartIssuer(t), testkit.StartIssuer(t)
	began := time.Now()
	a := trusting(t, issuer, "tenant")
	const job = "default/job [] [] false false"
	wantCredential(t, a, issuer.Sign(nil), job)
	issuer.Rotate()
	wantCredential(t, a, issuer.Sign(nil), job)

	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			wantRefused(t, a, stranger.Sign(testkit.Claims{"iss": issuer.URL}), errcode.Unauthenticated, "signature")
		})
	}
	wg.Wait()
	// However slow the machine is, the keys are fetched at the start, and then at most once a second.
	fetches := issuer.KeyFetches.Load()
	if took := time.Since(began); fetches > 2+int64(took/time.Second) {
		t.Errorf("the keys were fetched %d times in %v", fetches, took)
	}

	issuer.Down.Store(true)
	known := issuer.Sign(nil)
	issuer.Rotate()
	wantRefused(t, a, issuer.Sign(nil), errcode.Unavailable, "cannot be fetched")
	wantCredential(t, a, known, job)

	_, err := auth.OpenIssuer(t.Context(), auth.IssuerOptions{URL: strings.Replace(issuer.URL, "http", "ftp", 1)})
	if !strings.Contains(fmt.Sprint(err), "https://") {
		t.Errorf("got %v", err)
	}
}
