package redisstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	dialTimeout = 2 * time.Second
	readTimeout = 5 * time.Second
	// maxTails bounds the blocking reads on one node: one for each watched partition.
	maxTails = 1 << 13
)

// A dialer makes the routers of one URL. Those for tails have a pool of their own.
type dialer func(forTails bool) *router

// parseURL never repeats the URL in an error, as it may hold a password. A URL
// without master_name or addr is of one server, unless isCluster says otherwise.
func parseURL(raw string, trust *tls.Config, isCluster bool) (_ dialer, addr string, err error) {
	u, err := url.Parse(raw)
	if err != nil {
		return nil, "", errors.New("write it as redis://[user:password@]host:port[/db], with the password percent-encoded")
	}
	if trust != nil && u.Scheme != "rediss" {
		return nil, "", errors.New("TLS settings need a URL that starts with rediss://")
	}
	switch query := u.Query(); {
	case query.Has("master_name"):
		o, err := redis.ParseFailoverURL(raw)
		if err != nil {
			return nil, "", err
		}
		if o.TLSConfig = withTrust(o.TLSConfig, trust); o.TLSConfig != nil {
			o.TLSConfig.ServerName = "" // Each server answers for its own address.
		}
		o.ReplicaOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
		return func(forTails bool) *router {
			o := *o
			settings{&o.Protocol, &o.MaxRetries, &o.DialerRetries, &o.PoolSize, &o.DialTimeout, &o.ReadTimeout, &o.ContextTimeoutEnabled, &o.DisableIdentity}.set(forTails)
			return routeTo(redis.NewFailoverClient(&o))
		}, u.Host, nil
	case query.Has("addr") || isCluster:
		o, err := redis.ParseClusterURL(raw)
		if err != nil {
			return nil, "", err
		}
		o.TLSConfig = withTrust(o.TLSConfig, trust)
		return func(forTails bool) *router {
			o := *o
			settings{&o.Protocol, &o.MaxRetries, &o.DialerRetries, &o.PoolSize, &o.DialTimeout, &o.ReadTimeout, &o.ContextTimeoutEnabled, &o.DisableIdentity}.set(forTails)
			return routeWithin(redis.NewClusterClient(&o))
		}, u.Host, nil
	}
	o, err := redis.ParseURL(raw)
	if err != nil {
		return nil, "", err
	}
	o.TLSConfig = withTrust(o.TLSConfig, trust)
	return func(forTails bool) *router {
		o := *o
		settings{&o.Protocol, &o.MaxRetries, &o.DialerRetries, &o.PoolSize, &o.DialTimeout, &o.ReadTimeout, &o.ContextTimeoutEnabled, &o.DisableIdentity}.set(forTails)
		return routeTo(redis.NewClient(&o))
	}, o.Addr, nil
}

// settings are the fields that go-redis has in each of its three kinds of options.
type settings struct {
	protocol, maxRetries, dialerRetries, poolSize *int
	dialTimeout, readTimeout                      *time.Duration
	contextTimeouts, anonymous                    *bool
}

func (s settings) set(forTails bool) {
	*s.protocol = 2 // replies are parsed as plain arrays
	*s.maxRetries, *s.dialerRetries, *s.contextTimeouts, *s.anonymous = -1, 1, true, true
	*s.dialTimeout, *s.readTimeout = cmp.Or(*s.dialTimeout, dialTimeout), cmp.Or(*s.readTimeout, readTimeout)
	if forTails {
		*s.poolSize, *s.readTimeout = maxTails, max(*s.readTimeout, readTimeout)
	}
}

func withTrust(fromURL, trust *tls.Config) *tls.Config {
	if trust == nil {
		return fromURL
	}
	trust = trust.Clone()
	trust.ServerName, trust.InsecureSkipVerify = cmp.Or(trust.ServerName, fromURL.ServerName), trust.InsecureSkipVerify || fromURL.InsecureSkipVerify
	return trust
}

// dial finds out what a URL leads to, and gives an engine its routers.
func (e *engine) dial(ctx context.Context, rawURL string, trust *tls.Config) (addr string, err error) {
	for isCluster := false; ; isCluster = true {
		newRouter, addr, err := parseURL(rawURL, trust, isCluster)
		if err != nil {
			return "", fmt.Errorf("invalid Redis URL: %w", err)
		}
		e.commands = newRouter(false)
		if e.commands.cluster != nil || isCluster || serverInfo(ctx, e.commands.single)["cluster_enabled"] != "1" {
			e.tails = newRouter(true)
			return addr, nil
		}
		_ = e.commands.close() // It has served its purpose.
	}
}
