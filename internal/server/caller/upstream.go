package caller

import (
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/statestore"
)

// restrict returns a tenant's store as a credential may use it, with the ids of the upstream registry if the
// server has one. A nil credential stands for a caller of a server without authentication.
func (a *Access) restrict(store *statestore.Store, credential *Credential) *statestore.Store {
	store = restrict(store, credential)
	if a.Upstream == nil {
		return store
	}
	return store.WithUpstream(a.subjectsOf(store, credential)) //nolint:staticcheck // It is for the server.
}

// subjectsOf returns the ids and subjects of a store that a credential has opened.
func (a *Access) subjectsOf(store *statestore.Store, credential *Credential) subjects.Registry {
	switch {
	case a.Upstream == nil:
		return store.Registry().Subjects()
	case credential == nil:
		return a.Upstream.For(statestore.DefaultTenant, store.Registry())
	}
	return a.Upstream.For(credential.Tenant, store.Registry())
}
