package auth

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"time"

	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/server/caller"
	"github.com/statestored/statestored/internal/storage"
)

// secretPrefix starts every static token, so that people and secret scanners can recognise one.
const secretPrefix = "sst_"

// A Token is one line of a token file. It holds everything about a static token except the secret.
type Token struct {
	Identity  string    `json:"identity"`
	Tenant    string    `json:"tenant,omitempty"` // "" for the default tenant
	Scopes    []string  `json:"scopes"`
	ExpiresAt time.Time `json:"expires_at,omitzero"` // zero for never
	SHA256    string    `json:"sha256"`              // of the secret, in hex
}

// validate checks every field, and returns the token's hash and its credential.
func (t Token) validate() (tokenHash, *caller.Credential, error) {
	hash, err := hex.DecodeString(t.SHA256)
	if err != nil || len(hash) != sha256.Size {
		return tokenHash{}, nil, errors.New("sha256 must be the token's SHA-256 in 64 hex digits")
	}
	if len(t.Scopes) == 0 {
		return tokenHash{}, nil, errors.New("a token needs a scope: " + caller.ScopeForms)
	}
	credential, err := newCredential(t.Tenant, t.Identity, t.ExpiresAt)
	if err != nil {
		return tokenHash{}, nil, err
	}
	for _, scope := range t.Scopes {
		if err := credential.Add(scope); err != nil {
			return tokenHash{}, nil, err
		}
	}
	return tokenHash(hash), credential, nil
}

// decodeLine reads one line of a token file, without checking the values of its fields.
func decodeLine(line []byte) (Token, error) {
	var token Token
	if jsontext.Unmarshal(line, &token) != nil {
		// The JSON parser's own message could quote a secret that was pasted into the file.
		return Token{}, errors.New(
			"it must be a JSON object with identity, scopes and sha256, and perhaps tenant and expires_at")
	}
	return token, nil
}

// parseLine reads one line of a token file, and checks it.
func parseLine(line []byte) (tokenHash, *caller.Credential, error) {
	token, err := decodeLine(line)
	if err != nil {
		return tokenHash{}, nil, err
	}
	return token.validate()
}

// tokenLines yields the lines of a token file that are neither blank nor comments. Each comes
// with its line number, and without the white space around it.
func tokenLines(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		number := 0
		for line := range bytes.Lines(text) {
			number++
			line = bytes.TrimSpace(line)
			if len(line) == 0 || line[0] == '#' {
				continue
			}
			if !yield(number, line) {
				return
			}
		}
	}
}

// NewToken makes a secret, and appends token to the file at path with the secret's hash as its
// SHA256. It creates the file if there is none. It changes nothing if token is invalid, or if
// the file has a line that is not a token.
func NewToken(path string, token Token) (secret string, err error) {
	secret = secretPrefix + rand.Text() // It has 128 random bits, so a fast hash is safe.
	hash := sha256.Sum256([]byte(secret))
	token.SHA256 = hex.EncodeToString(hash[:])
	if _, _, err := token.validate(); err != nil {
		return "", err
	}
	line, err := jsontext.Marshal(token)
	if err != nil {
		return "", err
	}

	saved, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	addition, err := bytesToAppend(saved, line)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if err := appendToFile(path, addition); err != nil {
		return "", err
	}
	return secret, nil
}

// ListTokens returns the valid tokens of the file at path, in order and with their tenants filled in.
// If the file has invalid lines, it also returns the error of the first.
func ListTokens(path string) ([]Token, error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := jsontext.ToUTF8(saved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var tokens []Token
	var firstErr error
	for number, line := range tokenLines(text) {
		token, err := decodeLine(line)
		if err == nil {
			_, _, err = token.validate()
		}
		if err == nil {
			tokens = append(tokens, token.withTenant())
		} else if firstErr == nil {
			firstErr = fmt.Errorf("%s: %w", path, &lineError{number: number, err: err})
		}
	}
	return tokens, firstErr
}

// withTenant returns the token with the default tenant in place of "".
func (t Token) withTenant() Token {
	t.Tenant = cmp.Or(t.Tenant, storage.DefaultTenant)
	return t
}

// bytesToAppend returns the bytes that add line to a token file whose content is saved. They are
// in the file's own encoding, since an editor may have saved it as UTF-16.
func bytesToAppend(saved, line []byte) ([]byte, error) {
	text, err := jsontext.ToUTF8(saved)
	if err != nil {
		return nil, err
	}
	// This check also protects some other file whose path was given by mistake.
	for number, existing := range tokenLines(text) {
		if _, _, err := parseLine(existing); err != nil {
			return nil, &lineError{number: number, err: err}
		}
	}
	var addition []byte
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		addition = append(addition, '\n')
	}
	addition = append(addition, line...)
	addition = append(addition, '\n')
	return jsontext.EncodeLike(saved, addition), nil
}

// appendToFile appends data durably. A file that it creates is readable only by its owner.
func appendToFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, writeErr := file.Write(data)
	syncErr := file.Sync()
	return errors.Join(writeErr, syncErr, file.Close())
}

// A lineError says what is wrong with one line of a token file.
type lineError struct {
	number int
	err    error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.number, e.err) }
func (e *lineError) Unwrap() error { return e.err }
