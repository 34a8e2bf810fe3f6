package router

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/wallet"
)

// OwnKey says under what name the key for routerUrl is kept among the vault's
// credentials. The name holds the origin, so no other origin is ever sent it.
func OwnKey(routerURL string) (name, origin string, err error) {
	s, err := ownServer(routerURL)
	defaultPort := map[string]string{"https": ":443", "http": ":80"}[s.root.Scheme]
	origin = s.root.Scheme + "://" + strings.TrimSuffix(s.root.Host, defaultPort)
	return "router-key/" + origin, origin, err
}

// own returns the server at routerUrl, with its key if one is stored.
func (c Client) own(routerURL string) (server, error) {
	s, err := ownServer(routerURL)
	if err != nil {
		return s, err
	}
	name, _, _ := OwnKey(routerURL)
	key, err := c.w.Vault().Credentials().Get(name)
	if errors.Is(err, vault.ErrNoCredential) {
		return s, nil
	}
	return s.withKey(string(key)), err
}

// chatOwn asks the server at routerUrl, and pays it if it answers 402.
func (c Client) chatOwn(ctx context.Context, routerURL string, r ChatRequest, body []byte) (*Answer, error) {
	s, err := c.own(routerURL)
	if err != nil {
		return nil, err
	}
	answer, err := patiently(ctx, func() (*Answer, error) {
		resp, err := c.w.Pay(ctx, wallet.Request{
			Account: r.Account, Method: http.MethodPost, URL: s.url("/chat/completions"), Reach: wallet.ReachAny,
			Header: s.header(), Body: body, Secrets: s.secrets, RequestID: r.RequestID, Again: r.Again,
			Timeout: wallet.MaxTimeout, // a local model may have to be loaded first
		})
		if err != nil {
			return nil, err
		}
		answer, err := s.read(resp.Status, resp.Header, resp.Body, r)
		if err != nil {
			_ = resp.Close() // a paid answer stays stored, as the error says
			return nil, paidFor(resp, err)
		}
		if resp.Receipt != "" {
			// The wallet keeps an answer for its request id only once it has it whole.
			_, _ = io.Copy(io.Discard, io.LimitReader(resp.Body, maxAnswer))
			answer.Wallet, answer.Payment, answer.Receipt, answer.Replayed = resp.Wallet, resp.Payment, resp.Receipt, resp.Repeated
		}
		answer.response = resp
		return answer, nil
	})
	return answer, askForKey(err)
}

// paidFor adds the payment to a failure that came after one.
func paidFor(resp *wallet.Response, err error) error {
	if resp.Receipt == "" || fault.From(err).Receipt != "" {
		return err
	}
	return fault.From(fmt.Errorf("%w %s was paid for it. The same request again pays nothing; --again pays a second time.", err, resp.Payment.AmountUSD)).
		WithReceipt(resp.Receipt).WithNext("vapi pay --resume %s", resp.Receipt)
}

func askForKey(err error) error {
	if fault.Is(err, CodeKeyRefused) {
		return fault.From(err).WithNext("vapi router key --set")
	}
	return err
}
