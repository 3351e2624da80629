package auth_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/testing/testkit"
)

func tokenLine(identity, tenant, digit string) string {
	const form = `{"identity":%q,"tenant":%q,"scopes":["admin"],"sha256":%q}` + "\n"
	return fmt.Sprintf(form, identity, tenant, strings.Repeat(digit, 64))
}

func TestRevokingInAFileAsPeopleSaveIt(t *testing.T) {
	text := "# für 東京 🙂\n" + tokenLine("a", "", "1") + tokenLine("köln", "", "2") + "\n  " + tokenLine("a", "default", "3")
	for form, saved := range testkit.SavedForms(text) {
		path := filepath.Join(t.TempDir(), "tokens")
		testkit.Check(t, os.WriteFile(path, saved, 0o600))
		revoked := testkit.Must(auth.RevokeTokens(path, auth.Selector{Identity: "a"}))
		left := testkit.Must(auth.ListTokens(path))
		if len(revoked) != 2 || len(left) != 1 || left[0].Identity != "köln" {
			t.Errorf("%s: revoked %v, and left %v", form, revoked, left)
		}
	}
}

func TestRevokingSelectsExactly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens")
	text := tokenLine("a", "", "1") + "a typo\n" + tokenLine("a", "acme", "2") + tokenLine("a", "acme", "3")
	testkit.Check(t, os.WriteFile(path, []byte(text), 0o600))
	for says, selector := range map[string]auth.Selector{
		"choose one with --tenant": {Identity: "a"},
		`no such token of "b"`:     {Identity: "b"},
		`no such token of "a"`:     {Identity: "a", Tenant: "default", HashPrefix: "2"},
	} {
		_, err := auth.RevokeTokens(path, selector)
		if err == nil || !strings.Contains(err.Error(), says) || !bytes.Equal(testkit.Read(t, path), []byte(text)) {
			t.Errorf("%v: got %v, or the file has changed", selector, err)
		}
	}
	testkit.Must(auth.RevokeTokens(path, auth.Selector{Identity: "a", Tenant: "default"}))
	testkit.Must(auth.RevokeTokens(path, auth.Selector{Identity: "a", HashPrefix: "22"}))
	left, err := auth.ListTokens(path)
	if len(left) != 1 || left[0].SHA256[0] != '3' || err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v, %v", left, err)
	}
}

func TestRevokingWhileOthersAddAndRevoke(t *testing.T) {
	const count = 20
	path := filepath.Join(t.TempDir(), "tokens")
	add := func(identity string) {
		testkit.Must(auth.NewToken(path, auth.Token{Identity: identity, Scopes: []string{"admin"}}))
	}
	for i := range count {
		add(fmt.Sprint("old", i))
	}
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { testkit.Must(auth.RevokeTokens(path, auth.Selector{Identity: fmt.Sprint("old", i)})) })
	}
	for range count {
		add("new")
	}
	group.Wait()
	left := testkit.Must(auth.ListTokens(path))
	if len(left) != count || left[0].Identity != "new" {
		t.Errorf("got %v", left)
	}
}
