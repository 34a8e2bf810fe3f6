package cmd

import (
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/gateway"
	"github.com/vapi/vapi/internal/fault"
)

func (a *app) gatewayCommands() []*cobra.Command {
	return []*cobra.Command{a.serveCommand(), a.tokensCommand()}
}

func (a *app) serveCommand() *cobra.Command {
	var o gateway.Options
	c := &cobra.Command{
		Use:   "serve",
		Short: "Serve the wallet over HTTP to agents that hold a token",
		Long: `Serve the wallet over HTTP: its tools at /mcp, and at /pay/<url> a proxy that
pays for the request. Each request needs a token from "vapi tokens create".

The address goes to stdout, and a JSON line for each request to stderr.`,
		Example: `  vapi serve
  curl -H "Authorization: Bearer $TOKEN" \
    http://127.0.0.1:8402/pay/https://api.example.com/weather
  vapi serve --listen :8443 --tls-cert cert.pem --tls-key key.pem`,
		Args: noArgs,
		RunE: func(c *cobra.Command, _ []string) error { return a.serve(c, o) },
	}
	f := c.Flags()
	f.SortFlags = false
	f.StringVar(&o.Address, "listen", gateway.DefaultAddress, "the `host:port` to bind")
	f.StringVar(&o.CertFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	f.StringVar(&o.KeyFile, "tls-key", "", "the PEM `file` with the certificate's key")
	f.BoolVar(&o.BehindProxy, "behind-proxy", false, "allow plain HTTP beyond loopback: a proxy has TLS")
	f.StringSliceVar(&o.Hosts, "allow-host", nil, "also answer to these host `names`")
	return c
}

func (a *app) serve(c *cobra.Command, o gateway.Options) error {
	for i, host := range o.Hosts {
		if host = strings.TrimSpace(host); !strings.Contains(host, "://") {
			host = "//" + host
		}
		u, err := url.Parse(host)
		if err != nil || u.Hostname() == "" || strings.Contains(host, "*") {
			return usage(c, "--allow-host takes whole host names, such as wallet.example.com.")
		}
		o.Hosts[i] = u.Hostname()
	}
	g, err := gateway.Listen(o)
	if err != nil {
		return err
	}
	log := slog.New(slog.NewJSONHandler(a.err, nil))
	// This is the one chance to ask for a password.
	typed := a.rememberPassword()
	if err := a.wallet.Vault().Ready(); err != nil {
		if a.inTerminal {
			return err
		}
		failure := fault.From(err)
		log.Warn("nothing can be paid until the vault is open", "code", failure.Code, "error", failure.Error(), "next", failure.Next)
	}
	err = a.print(map[string]string{"address": g.Address(), "url": g.URL(), "mcpUrl": g.URL() + "/mcp", "payUrl": g.URL() + "/pay/"},
		func(w io.Writer) { fmt.Fprintln(w, "Listening on", g.URL()) })
	if err != nil {
		return err
	}
	return g.Serve(c.Context(), a.wallet, workers(*typed), log)
}
