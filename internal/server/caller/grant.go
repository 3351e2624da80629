package caller

import (
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/store/access"
	"github.com/statestored/statestored/topicpath"
)

// ScopeForms lists the ways to write a scope, for messages and help texts.
const ScopeForms = "read:PATTERN, write:PATTERN, delegate:PATTERN, work:SUBSCRIPTION, registry, metrics or admin"

const (
	// identityPlaceholder stands for the token's identity in a scope's pattern.
	identityPlaceholder = "{identity}"
	// everySubscription is the name in the scope work:*.
	everySubscription = "*"
)

// A Grant is an identity and its scopes. Set Identity first, and then Add each scope.
type Grant struct {
	Identity string
	Read     access.Topics // the patterns of the read scopes
	Write    access.Topics // the patterns of the write scopes
	Delegate access.Topics // the patterns of the delegate scopes
	Work     []string      // the names in the work scopes
	Registry bool          // may read the registry
	Metrics  bool          // may read the metrics
	Admin    bool          // has every other scope, and may change the registry
}

// Add adds a scope in one of the [ScopeForms]. If the scope is invalid, it returns an error
// and leaves the grant as it was.
//
// In a pattern, {identity} stands for the identity, escaped as one id. So for the identity
// "a.*", the scope write:Host.{identity}.> means write:Host.a~2E~2A.>, and no identity can
// act as a wildcard.
func (g *Grant) Add(scope string) error {
	kind, argument, _ := strings.Cut(scope, ":")
	switch {
	case scope == "admin":
		g.makeAdmin()
	case scope == "registry":
		g.Registry = true
	case scope == "metrics":
		g.Metrics = true
	case kind == "work" && argument != "":
		g.Work = append(g.Work, argument)
	case kind == "read":
		return g.addPattern(&g.Read, scope, argument)
	case kind == "write":
		return g.addPattern(&g.Write, scope, argument)
	case kind == "delegate":
		return g.addPattern(&g.Delegate, scope, argument)
	default:
		return errcode.InvalidRequest.Errorf("unknown scope %s; write %s", errcode.Quote(scope), ScopeForms)
	}
	return nil
}

func (g *Grant) makeAdmin() {
	everything := access.Topics{topicpath.MustParsePattern(">")}
	g.Read = everything
	g.Write = everything
	g.Delegate = everything
	g.Registry = true
	g.Metrics = true
	g.Admin = true
}

// addPattern parses text, which is the pattern in scope, and adds it to topics.
func (g *Grant) addPattern(topics *access.Topics, scope, text string) error {
	if strings.Contains(text, identityPlaceholder) {
		id, err := escapeID(g.Identity)
		if err != nil {
			return errcode.InvalidRequest.Errorf("the identity %s cannot be an id in the scope %s",
				errcode.Quote(g.Identity), errcode.Quote(scope))
		}
		text = strings.ReplaceAll(text, identityPlaceholder, id)
	}
	pattern, err := topicpath.ParsePattern(text)
	if err != nil {
		return errcode.InvalidRequest.Errorf("the scope %s: %v", errcode.Quote(scope), err)
	}
	*topics = append(*topics, pattern)
	return nil
}

// escapeID returns id as a topic spells it. It builds an entity of any kind, and cuts the kind off.
func escapeID(id string) (string, error) {
	const kind = "K"
	entity, err := topicpath.NewEntity(kind, id)
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(entity.String(), kind+"."), nil
}

// hasWorkScope reports whether the grant has a work scope for a subscription.
func (g *Grant) hasWorkScope(subscription string) bool {
	return g.Admin || slices.Contains(g.Work, subscription) || slices.Contains(g.Work, everySubscription)
}

// refuse returns the error for an action that the grant does not allow. needs says what would allow it.
func (g *Grant) refuse(action, needs string) error {
	return errcode.Forbidden.Errorf("the token of %s may not %s; that takes %s",
		errcode.Quote(g.Identity), action, needs)
}
