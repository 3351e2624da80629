package auth

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/errcode"
)

// A Selector says which tokens to revoke.
type Selector struct {
	Identity   string
	Tenant     string // may be "" if all of the identity's tokens belong to one tenant
	HashPrefix string // the start of a token's SHA256, or "" for all of the identity's tokens
}

func (s Selector) selects(token Token) bool {
	return token.Identity == s.Identity &&
		(s.Tenant == "" || token.Tenant == s.Tenant) &&
		strings.HasPrefix(strings.ToLower(token.SHA256), strings.ToLower(s.HashPrefix))
}

// A savedToken is a token with the place in the file where its JSON starts.
type savedToken struct {
	Token
	offset int64
}

// RevokeTokens revokes the selected tokens of the file at path, durably, and returns them.
// It fails if there are none. Invalid lines elsewhere in the file do not stop it.
//
// It turns each token's line into a comment, by overwriting the first character with "#". That
// changes one byte and moves no other. So the file is valid at every moment, it keeps its owner
// and its links, and concurrent calls of NewToken and RevokeTokens need no lock.
func RevokeTokens(path string, selector Selector) ([]Token, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	revoked, err := revokeIn(file, selector)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return revoked, nil
}

func revokeIn(file *os.File, selector Selector) ([]Token, error) {
	saved, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	selected, err := selectTokens(saved, selector)
	if err != nil {
		return nil, err
	}
	if err := checkSelected(selected, selector); err != nil {
		return nil, err
	}
	commentSign := jsontext.EncodeLike(saved, []byte("#"))
	var revoked []Token
	for _, token := range selected {
		if _, err := file.WriteAt(commentSign, token.offset); err != nil {
			return nil, err
		}
		revoked = append(revoked, token.Token)
	}
	return revoked, file.Sync()
}

// selectTokens finds the selected tokens in the content of a token file.
func selectTokens(saved []byte, selector Selector) ([]savedToken, error) {
	text, err := jsontext.ToUTF8(saved)
	if err != nil {
		return nil, err
	}
	savedSize := func(part []byte) int { return len(jsontext.EncodeLike(saved, part)) }
	lineStart := len(saved) - savedSize(text) // after any byte order mark

	var selected []savedToken
	for line := range bytes.Lines(text) {
		token, err := decodeLine(bytes.TrimSpace(line))
		token = token.withTenant()
		if err == nil && token.SHA256 != "" && selector.selects(token) {
			indent := line[:len(line)-len(bytes.TrimLeftFunc(line, unicode.IsSpace))]
			selected = append(selected, savedToken{Token: token, offset: int64(lineStart + savedSize(indent))})
		}
		lineStart += savedSize(line)
	}
	return selected, nil
}

// checkSelected refuses a selector that finds no token, or that finds namesakes in different tenants.
func checkSelected(selected []savedToken, selector Selector) error {
	identity := errcode.Quote(selector.Identity)
	if len(selected) == 0 {
		return fmt.Errorf("found no such token of %s; 'statestored token list' shows the tokens", identity)
	}
	for _, token := range selected {
		if token.Tenant != selected[0].Tenant {
			return fmt.Errorf("%s has tokens in the tenants %s and %s; choose one with --tenant",
				identity, errcode.Quote(selected[0].Tenant), errcode.Quote(token.Tenant))
		}
	}
	return nil
}
