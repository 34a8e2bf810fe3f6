package wallet

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/receipts"
)

// exchange makes one HTTP request, which carries proof if that is set. The
// seller may keep silent for patience at a time, so a stream that flows has no
// deadline. What comes back is cleared of the proof and of the call's secrets.
func (c *call) exchange(ctx context.Context, h hop, proof receipts.Signed, patience time.Duration) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	req, err := http.NewRequestWithContext(ctx, h.method, h.url.String(), bytes.NewReader(h.body))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	req.Header = h.header
	secrets := c.Secrets
	if proof.Header != "" {
		proof.Value = c.key.restore(proof.Value, h)
		req.Header = h.header.Clone()
		req.Header.Set(proof.Header, proof.Value)
		req = netguard.Once(req)
		secrets = append(spendable(proof), secrets...)
	}

	body := &sellerBody{ctx: ctx, cancel: cancel, patience: patience, secrets: secrets}
	body.silence = time.AfterFunc(patience, func() { cancel(fmt.Errorf("no answer came within %s", patience)) })
	resp, err := c.Client(c.cfg, h.reach).Do(c.key.addTo(req))
	body.silence.Stop()
	if err != nil {
		err = body.explain(err)
		cancel(nil)
		return nil, err
	}
	resp.Request = req // a relative redirect is resolved against it, so it has no key
	if resp.StatusCode == http.StatusSwitchingProtocols {
		// Its body is the bare connection, which no deadline would end.
		_ = resp.Body.Close()
		resp.Body = http.NoBody
	}
	body.source, resp.Body = resp.Body, body
	if len(secrets) > 0 {
		resp.Body = redact(body, secrets)
		resp.Header.Del("Content-Length")
		for _, values := range resp.Header {
			for i := range values {
				values[i] = safetext.Redact(values[i], secrets...)
			}
		}
	}
	return resp, nil
}

// spendable returns the forms in which a seller can reflect a signature: the
// header, the signature, and the part of the header that encodes its start.
func spendable(s receipts.Signed) []string {
	forms := []string{s.Value, s.Signature}
	const start = 48
	for shift := 0; shift < 3 && shift+start <= len(s.Signature); shift++ {
		if encoded := base64.StdEncoding.EncodeToString([]byte(s.Signature[shift:][:start])); strings.Contains(s.Value, encoded) {
			forms = append(forms, encoded)
		}
	}
	return forms
}

// locationOf returns where a response points, as an absolute URL.
func locationOf(header http.Header, requested string) string {
	location := header.Get("Location")
	if location == "" || len(location) > MaxURL {
		return ""
	}
	base, err := url.Parse(requested)
	if err == nil {
		base, err = base.Parse(location)
	}
	if err != nil {
		return ""
	}
	return base.String()
}

// A sellerBody fails once a read has waited too long. Time that its reader
// spends elsewhere does not count.
type sellerBody struct {
	source   io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	silence  *time.Timer
	patience time.Duration
	secrets  []string
}

func (b *sellerBody) Read(p []byte) (int, error) {
	b.silence.Reset(b.patience)
	n, err := b.source.Read(p)
	b.silence.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.explain(err)
	}
	return n, err
}

func (b *sellerBody) Close() error {
	defer b.cancel(nil)
	return b.source.Close()
}

func (b *sellerBody) explain(err error) error {
	if b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	err = netguard.Cause(err)
	// An answer that is not HTTP is quoted in the error, and may be an echo.
	if clean := safetext.Redact(err.Error(), b.secrets...); clean != err.Error() {
		return errors.New(clean)
	}
	return err
}

// A redacted body has its secrets struck out as it is read.
type redacted struct {
	io.ReadCloser
	redactor io.WriteCloser
	clean    bytes.Buffer
	err      error
}

func redact(body io.ReadCloser, secrets []string) io.ReadCloser {
	r := &redacted{ReadCloser: body}
	r.redactor = safetext.NewRedactor(&r.clean, secrets...)
	return r
}

func (r *redacted) Read(p []byte) (int, error) {
	for r.clean.Len() == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.ReadCloser.Read(p)
		_, _ = r.redactor.Write(p[:n]) // a buffer takes everything
		if r.err != nil {
			_ = r.redactor.Close()
		}
	}
	if r.clean.Len() == 0 {
		return 0, r.err
	}
	return r.clean.Read(p)
}

// readUpTo returns the start of a body that is only being looked at, and
// closes it.
func readUpTo(resp *http.Response, limit int64) ([]byte, error) {
	defer resp.Body.Close()
	return io.ReadAll(io.LimitReader(resp.Body, limit))
}
