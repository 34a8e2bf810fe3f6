package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/swarm/agent"
	"github.com/vapi/vapi/wallet"
)

// Why a gateway does not start, or does not answer to a name.
const (
	CodeListen      fault.Code = "listen_failed"
	CodeTLSRequired fault.Code = "tls_required"
	CodeHost        fault.Code = "host_not_allowed"
	CodeOrigin      fault.Code = "origin_not_allowed"
)

// DefaultAddress is where `vapi serve` listens.
const DefaultAddress = "127.0.0.1:8402"

const (
	// maxConnections leaves file descriptors for the ledger.
	maxConnections = 4096

	headerPatience = 10 * time.Second
	readPatience   = time.Minute
	writePatience  = time.Minute // for each piece, so a stream that flows has no deadline
	idlePatience   = 2 * time.Minute
	defaultGrace   = 25 * time.Second
)

// Options say where a gateway listens, and by what names.
type Options struct {
	// Address is a host and port. Any but loopback needs TLS or BehindProxy.
	Address string
	// CertFile and KeyFile, in PEM, switch on TLS.
	CertFile, KeyFile string
	// BehindProxy says that something else encrypts the traffic.
	BehindProxy bool
	// Hosts are names that requests may be for, beside loopback and the certificate's.
	Hosts []string
	// Grace is how long requests under way have to finish at shutdown: by default 25 s.
	Grace time.Duration
}

// A Gateway is a bound address, ready to serve.
type Gateway struct {
	listener net.Listener
	scheme   string
	hosts    hosts
	grace    time.Duration
}

// Listen binds the address.
func Listen(opts Options) (*Gateway, error) {
	address, err := net.ResolveTCPAddr("tcp", opts.Address)
	if err != nil {
		return nil, fault.Usage(CodeListen, "The address to listen on is a host and port, such as %s: %v.", DefaultAddress, err)
	}
	g := &Gateway{scheme: "http", grace: cmp.Or(opts.Grace, defaultGrace), hosts: hosts{names: opts.Hosts, addresses: !address.IP.IsLoopback()}}
	var secure *tls.Config
	switch {
	case opts.CertFile != "" || opts.KeyFile != "":
		pair, err := tls.LoadX509KeyPair(opts.CertFile, opts.KeyFile)
		if err != nil {
			return nil, fault.Usage(CodeListen, "--tls-cert and --tls-key must name a certificate and its key, in PEM: %v.", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
		g.scheme, g.hosts.certificate = "https", pair.Leaf
	case !address.IP.IsLoopback() && !opts.BehindProxy:
		return nil, fault.Usage(CodeTLSRequired, "Other machines can reach %s, so tokens would travel in the clear. "+
			"Give --tls-cert and --tls-key, or --behind-proxy if something else encrypts the traffic.", address).WithNext("vapi serve --help")
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fault.New(CodeListen, "The gateway did not start: %v.", err).WithNext("vapi serve --listen 127.0.0.1:0")
	}
	if g.listener = netutil.LimitListener(listener, maxConnections); secure != nil {
		g.listener = tls.NewListener(g.listener, secure)
	}
	return g, nil
}

// Address returns the host and port that were bound.
func (g *Gateway) Address() string { return g.listener.Addr().String() }

// URL returns the address with its scheme.
func (g *Gateway) URL() string { return g.scheme + "://" + g.Address() }

// Serve answers requests until ctx ends. Then it gives those under way time to
// finish, records the outcome of every payment, and closes w.
//
// There is nobody to ask for a password, so w's vault loses its prompt.
func (g *Gateway) Serve(ctx context.Context, w *wallet.Wallet, workers agent.Workers, log *slog.Logger) error {
	w.Vault().Prompt = nil
	var ended endings
	server := &http.Server{
		ConnContext: ended.watch, ConnState: ended.changed,
		Handler:           &handler{wallet: w, workers: workers, hosts: g.hosts, log: log},
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		MaxHeaderBytes:    wallet.MaxRequestHeaders,
		ReadHeaderTimeout: headerPatience, ReadTimeout: readPatience, WriteTimeout: readPatience + writePatience, IdleTimeout: idlePatience,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(g.listener) }()
	var err error
	select {
	case cause := <-failed:
		err = fault.New(CodeListen, "The gateway stopped: %w.", cause)
	case <-ctx.Done():
	}

	log.Info("stopping")
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.grace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close() // the callers that are cut off can repeat their requests
	}
	w.Close(grace)
	return err
}

// hosts are the names that the gateway answers to. Any other may be a web
// page's own, pointed here through DNS.
type hosts struct {
	names       []string
	certificate *x509.Certificate
	// addresses admits any IP address, which DNS has no part in.
	addresses bool
}

func (h hosts) check(r *http.Request) error {
	if !h.has(&url.URL{Host: r.Host}) {
		return fault.New(CodeHost, "This gateway does not answer to that host name. Nothing was done.").WithNext("vapi serve --allow-host <name>")
	}
	for _, origin := range r.Header.Values("Origin") {
		if u, err := url.Parse(origin); err != nil || !strings.EqualFold(u.Host, r.Host) {
			return fault.New(CodeOrigin, "This gateway takes no request from a web page of another origin. Nothing was done.")
		}
	}
	return nil
}

func (h hosts) has(u *url.URL) bool {
	name := strings.TrimSuffix(u.Hostname(), ".")
	_, notAddress := netip.ParseAddr(name)
	return netguard.IsLoopback(u) || (h.addresses && notAddress == nil) ||
		(h.certificate != nil && h.certificate.VerifyHostname(name) == nil) ||
		slices.ContainsFunc(h.names, func(allowed string) bool { return strings.EqualFold(allowed, name) })
}
