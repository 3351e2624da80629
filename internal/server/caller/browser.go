package caller

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
)

var crossOrigin = http.NewCrossOriginProtection()

// checkBrowser protects a server without authentication from the web pages that its users
// visit. Such a page has two ways to reach the server:
//
//   - It sends a request to the server's address. The browser hides the answer from the page,
//     so only writes must be refused.
//   - It points its own DNS name at the server's address (DNS rebinding). The request then has
//     a Host that is not among the server's names, and is refused whatever it asks for.
func checkBrowser(r *http.Request, ownHosts, allowedOrigins []string) error {
	if isCrossOriginWrite(r) && !slices.Contains(allowedOrigins, r.Header.Get("Origin")) {
		return errcode.Forbidden.Errorf(
			"a server without authentication takes no writes from the pages of another origin; see --cors-origin")
	}
	host := hostName(r.Host)
	if isOwnHost(host, ownHosts) {
		return nil
	}
	// Programs on a network know a server by many names, so there only browsers are refused.
	if arrivedOnLoopback(r) || isFromBrowser(r) {
		return errcode.Forbidden.Errorf(
			"%s is not a name of this server; if it is meant to be, give it to --allow-host", errcode.Quote(host))
	}
	return nil
}

// isCrossOriginWrite reports whether a page of another origin sent a request that can write.
// The GET that opens a WebSocket is such a request.
func isCrossOriginWrite(r *http.Request) bool {
	if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		r = r.Clone(r.Context())
		r.Method = http.MethodPost
	}
	return crossOrigin.Check(r) != nil
}

// hostName returns the name in a Host header: in lower case, without port, brackets or final dot.
func hostName(header string) string {
	name, _, err := net.SplitHostPort(header)
	if err != nil {
		name = header // It has no port.
	}
	return strings.ToLower(strings.Trim(name, "[]."))
}

// isOwnHost reports whether host is a name that no other site's DNS controls.
func isOwnHost(host string, ownHosts []string) bool {
	if host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return true
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return slices.ContainsFunc(ownHosts, func(own string) bool { return hostName(own) == host })
}

func arrivedOnLoopback(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && local.IP.IsLoopback()
}

func isFromBrowser(r *http.Request) bool {
	return r.Header["Origin"] != nil ||
		r.Header["Sec-Fetch-Site"] != nil ||
		strings.HasPrefix(r.UserAgent(), "Mozilla/")
}
