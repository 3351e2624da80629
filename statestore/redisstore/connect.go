package redisstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	defaultDialTimeout = 2 * time.Second
	defaultReadTimeout = 5 * time.Second
	// maxTails is the most blocking reads on one node. Each watched partition of each tenant has one.
	maxTails = 1 << 13
)

// A poolKind says what the connections of a router are for.
type poolKind int

const (
	commandPool poolKind = iota
	tailPool             // blocking reads of change logs
)

// A target is the Redis that a URL names.
type target struct {
	addr      string // for messages; it holds no password
	newRouter func(poolKind) *router
}

// dial gives the engine its routers, and returns the address to use in messages.
func (e *engine) dial(ctx context.Context, rawURL string, userTLS *tls.Config) (addr string, err error) {
	target, err := parseURL(rawURL, userTLS)
	if err != nil {
		return "", fmt.Errorf("invalid Redis URL: %w", err)
	}
	e.commands = target.newRouter(commandPool)

	// A URL with one address may name a node of a Cluster, and only that node can tell.
	if !e.commands.isCluster() && serverInfo(ctx, e.commands.single)["cluster_enabled"] == "1" {
		_ = e.commands.close() // It was needed only for that question.
		target, err = parseClusterURL(rawURL, userTLS)
		if err != nil {
			return "", fmt.Errorf("invalid Redis URL: %w", err)
		}
		e.commands = target.newRouter(commandPool)
	}
	e.tails = target.newRouter(tailPool)
	e.tails.blocks = true
	return target.addr, nil
}

// parseURL reads the URL of a Sentinel group, of a Cluster with several addresses, or of one server.
// Its errors never repeat the URL, which may hold a password. userTLS may be nil.
func parseURL(rawURL string, userTLS *tls.Config) (target, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return target{}, errors.New(
			"write it as redis://[user:password@]host:port[/db], with the password percent-encoded")
	}
	if userTLS != nil && parsed.Scheme != "rediss" {
		return target{}, errors.New("TLS settings need a URL that starts with rediss://")
	}
	query := parsed.Query()
	switch {
	case query.Has("master_name"):
		return parseSentinelURL(rawURL, userTLS)
	case query.Has("addr"):
		return parseClusterURL(rawURL, userTLS)
	}
	return parseServerURL(rawURL, userTLS)
}

func parseServerURL(rawURL string, userTLS *tls.Config) (target, error) {
	options, err := redis.ParseURL(rawURL)
	if err != nil {
		return target{}, err
	}
	options.TLSConfig = mergeTLS(options.TLSConfig, userTLS)
	newRouter := func(kind poolKind) *router {
		o := *options
		commonOptions{
			&o.Protocol, &o.MaxRetries, &o.DialerRetries, &o.PoolSize,
			&o.DialTimeout, &o.ReadTimeout, &o.ContextTimeoutEnabled, &o.DisableIdentity,
		}.set(kind)
		return newSingleRouter(redis.NewClient(&o))
	}
	return target{addr: options.Addr, newRouter: newRouter}, nil
}

func parseClusterURL(rawURL string, userTLS *tls.Config) (target, error) {
	options, err := redis.ParseClusterURL(rawURL)
	if err != nil {
		return target{}, err
	}
	database, err := databaseOf(rawURL)
	if err != nil {
		return target{}, err
	}
	options.TLSConfig = mergeTLS(options.TLSConfig, userTLS)
	userNamesServer := userTLS != nil && userTLS.ServerName != ""
	options.NewClient = func(node *redis.Options) *redis.Client {
		node.DB = database // go-redis's Cluster client knows no databases, but a Valkey Cluster has them.
		if node.TLSConfig != nil && !userNamesServer {
			node.Dialer = nodeTLSDialer(*node)
		}
		return redis.NewClient(node)
	}
	newRouter := func(kind poolKind) *router {
		o := *options
		commonOptions{
			&o.Protocol, &o.MaxRetries, &o.DialerRetries, &o.PoolSize,
			&o.DialTimeout, &o.ReadTimeout, &o.ContextTimeoutEnabled, &o.DisableIdentity,
		}.set(kind)
		return newClusterRouter(redis.NewClusterClient(&o))
	}
	return target{addr: options.Addrs[0], newRouter: newRouter}, nil
}

// databaseOf returns the number in a URL's path, or 0 if it has no path.
func databaseOf(rawURL string) (int, error) {
	withoutOptions, _, _ := strings.Cut(rawURL, "?") // ParseURL would refuse those of a Cluster.
	options, err := redis.ParseURL(withoutOptions)
	if err != nil {
		return 0, err
	}
	return options.DB, nil
}

// nodeTLSDialer returns a dialer for one node of a Cluster. It takes a certificate for the URL's host,
// which all the nodes may share, or else a certificate for the node's own address.
func nodeTLSDialer(node redis.Options) func(ctx context.Context, network, addr string) (net.Conn, error) {
	byOwnAddress := node
	byOwnAddress.TLSConfig = node.TLSConfig.Clone()
	byOwnAddress.TLSConfig.ServerName = "" // Without a name, crypto/tls checks the address that it dials.
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := redis.NewDialer(&node)(ctx, network, addr)
		if _, otherName := errors.AsType[x509.HostnameError](err); otherName {
			return redis.NewDialer(&byOwnAddress)(ctx, network, addr)
		}
		return conn, err
	}
}

func parseSentinelURL(rawURL string, userTLS *tls.Config) (target, error) {
	options, err := redis.ParseFailoverURL(rawURL)
	if err != nil {
		return target{}, err
	}
	options.TLSConfig = mergeTLS(options.TLSConfig, userTLS)
	if options.TLSConfig != nil {
		options.TLSConfig.ServerName = "" // Check each server's certificate against that server's own address.
	}
	// Every command must go to the master, whatever the URL asks for.
	options.ReplicaOnly = false
	options.RouteByLatency = false
	options.RouteRandomly = false
	newRouter := func(kind poolKind) *router {
		o := *options
		commonOptions{
			&o.Protocol, &o.MaxRetries, &o.DialerRetries, &o.PoolSize,
			&o.DialTimeout, &o.ReadTimeout, &o.ContextTimeoutEnabled, &o.DisableIdentity,
		}.set(kind)
		return newSingleRouter(redis.NewFailoverClient(&o))
	}
	return target{addr: options.SentinelAddrs[0], newRouter: newRouter}, nil
}

// commonOptions point to fields that all three of go-redis's option types have, so that one method
// can set them in any of the three.
type commonOptions struct {
	protocol              *int
	maxRetries            *int
	dialerRetries         *int
	poolSize              *int
	dialTimeout           *time.Duration
	readTimeout           *time.Duration
	contextTimeoutEnabled *bool
	disableIdentity       *bool
}

// set overrides the options that the engine depends on, and gives the timeouts their defaults.
func (o commonOptions) set(kind poolKind) {
	*o.protocol = 2    // In RESP2, every reply that has parts is a plain list.
	*o.maxRetries = -1 // none: only the router knows which commands are safe to repeat
	*o.dialerRetries = 1
	*o.contextTimeoutEnabled = true
	*o.disableIdentity = true
	*o.dialTimeout = cmp.Or(*o.dialTimeout, defaultDialTimeout)
	*o.readTimeout = cmp.Or(*o.readTimeout, defaultReadTimeout)
	if kind == tailPool {
		*o.poolSize = maxTails
	}
}

// mergeTLS returns the user's TLS settings, completed by the server name and the skip_verify option
// of the URL. If the user has given none, it returns those of the URL, which are nil for redis://.
func mergeTLS(fromURL, fromUser *tls.Config) *tls.Config {
	if fromUser == nil {
		return fromURL
	}
	merged := fromUser.Clone()
	merged.ServerName = cmp.Or(merged.ServerName, fromURL.ServerName)
	merged.InsecureSkipVerify = merged.InsecureSkipVerify || fromURL.InsecureSkipVerify
	return merged
}
