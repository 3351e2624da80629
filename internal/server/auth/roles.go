package auth

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/server/caller"
)

// roleScopes maps the name of a role to the scopes that the role gives.
type roleScopes map[string][]string

// parseRoles reads texts of the form ROLE=SCOPES, with commas or spaces between the scopes. One text
// may hold several, with semicolons between them, because a variable cannot be given twice.
func parseRoles(texts []string) (roleScopes, error) {
	roles := roleScopes{}
	for _, text := range texts {
		for entry := range strings.SplitSeq(text, ";") {
			if err := roles.add(entry); err != nil {
				return nil, fmt.Errorf("--oidc-role %s: %w", errcode.Quote(entry), err)
			}
		}
	}
	return roles, nil
}

func (roles roleScopes) add(entry string) error {
	at := strings.LastIndexByte(entry, '=') // A group's name from LDAP has this sign too.
	name := strings.TrimSpace(entry[:max(at, 0)])
	scopes := strings.FieldsFunc(entry[at+1:], func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if name == "" || len(scopes) == 0 {
		return errcode.InvalidRequest.Errorf("write ROLE=SCOPES, such as 'Operator=read:>,registry'")
	}
	trial := caller.Grant{Identity: "anybody"}
	for _, scope := range scopes {
		if err := trial.Add(scope); err != nil {
			return err
		}
	}
	roles[name] = append(roles[name], scopes...)
	return nil
}
