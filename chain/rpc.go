package chain

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
)

// Codes of a chain that could not be read.
const (
	NoRPC          fault.Code = "no_rpc"
	RPCUnavailable fault.Code = "rpc_unavailable"
	WrongChain     fault.Code = "wrong_chain"
)

const (
	// maxBatch is what Base's public endpoint takes. Others take 3, or no batch at all.
	maxBatch       = 10
	maxReplyBytes  = 16 << 20
	requestTimeout = 10 * time.Second
	maxRetries     = 3
	firstRetryWait = 200 * time.Millisecond
)

// A Client reads one network through its JSON-RPC endpoint. It is safe for concurrent use.
type Client struct {
	network Network
	http    *http.Client
	// batchSize and logSpan shrink to what the endpoint proves to take.
	batchSize, logSpan atomic.Int64
}

// Dial returns a client of a network, and makes no connection yet. A nil
// httpClient stands for one that reaches the user's own endpoints.
func Dial(network Network, httpClient *http.Client) *Client {
	if httpClient == nil {
		httpClient = netguard.Own()
	}
	c := &Client{network: network, http: httpClient}
	c.batchSize.Store(maxBatch)
	c.logSpan.Store(maxLogSpan)
	return c
}

// Network returns the network that c reads.
func (c *Client) Network() Network { return c.network }

// A Request is one JSON-RPC call.
type Request struct {
	Method string
	Params []any
	// Result points to where the result is decoded.
	Result any
	// Optional lets the result be null, which leaves Result as it is.
	Optional bool
}

// An RPCError is an endpoint's own answer that a call failed. It is found with
// [errors.As] in an error whose code is [RPCUnavailable].
type RPCError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *RPCError) Error() string { return fmt.Sprintf("%s (code %d)", e.Message, e.Code) }

func (e *RPCError) mentions(phrases ...string) bool {
	message := strings.ToLower(e.Message)
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(message, p) })
}

// transient reports a rate limit, or a node that lags others behind the same URL.
func (e *RPCError) transient() bool {
	return e.Code == http.StatusTooManyRequests ||
		e.mentions("rate limit", "too many requests", "header not found", "block not found", "unknown block")
}

// Call makes one call whose result must not be null.
func (c *Client) Call(ctx context.Context, result any, method string, params ...any) error {
	return c.Batch(ctx, []Request{{Method: method, Params: params, Result: result}})
}

// Batch makes the calls in as few round trips as the endpoint allows, and fails
// if any does. Each round trip also checks that the endpoint serves this chain.
// A call may be sent again after a rate limit.
func (c *Client) Batch(ctx context.Context, requests []Request) error {
	if c.network.RPCURL == "" && len(requests) > 0 {
		return c.failure(NoRPC, "no RPC endpoint is set for %s, so the chain cannot be read", c.network.Name)
	}
	for retries := 0; len(requests) > 0; {
		size := int(c.batchSize.Load())
		chunk := requests[:min(len(requests), max(size-1, 1))]
		err := c.checked(ctx, chunk, size > 1)
		refusal, refused := errors.AsType[*RPCError](err)
		switch {
		case err == nil:
			requests, retries = requests[len(chunk):], 0
		case errors.Is(err, errBatchRefused):
			c.batchSize.Store(int64(size / 3))
		case refused && refusal.transient() && retries < maxRetries:
			if !clock.Sleep(ctx, firstRetryWait<<retries) {
				return c.unavailable(ctx.Err())
			}
			retries++
		case fault.Is(err, WrongChain):
			return err
		default:
			return c.unavailable(err)
		}
	}
	return nil
}

// checked sends requests after eth_chainId, together or one by one.
func (c *Client) checked(ctx context.Context, requests []Request, together bool) error {
	chainID := hexutil.Uint64(c.network.ChainID)
	requests = append([]Request{{Method: "eth_chainId", Result: &chainID}}, requests...)
	size := 1
	if together {
		size = len(requests)
	}
	for group := range slices.Chunk(requests, size) {
		err := c.exchange(ctx, group)
		// The wrong chain comes first, as it explains any other failure.
		if uint64(chainID) != c.network.ChainID {
			return c.failure(WrongChain, "the RPC endpoint for %s serves chain %d, not %d", c.network.Name, uint64(chainID), c.network.ChainID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var errBatchRefused = errors.New("the batch is too large")

type reply struct {
	ID     int             `json:"id"`
	Result json.RawMessage `json:"result"`
	Error  *RPCError       `json:"error"`
}

// exchange is one round trip. Ids start at 1, so that a null id matches no request.
func (c *Client) exchange(ctx context.Context, requests []Request) error {
	status, body, err := c.post(ctx, encodeRequests(requests))
	if err != nil {
		return err
	}
	if status == http.StatusTooManyRequests {
		return &RPCError{Code: status, Message: "too many requests"}
	}
	// Refusals come with any HTTP status, so the body is read first.
	var replies []reply
	isArray := json.Unmarshal(body, &replies) == nil
	if !isArray {
		replies = make([]reply, 1)
		if json.Unmarshal(body, &replies[0]) != nil {
			replies = nil
		}
	}
	if len(requests) > 1 && refusesBatch(status, isArray, replies) {
		return errBatchRefused
	}
	unaddressed := fmt.Errorf("HTTP %d with no JSON-RPC answer", status)
	byID := map[int]reply{}
	for _, r := range replies {
		if r.Error != nil {
			r.Error.Message = c.scrub(r.Error.Message)
			unaddressed = r.Error
		}
		byID[r.ID] = r
	}
	for i, request := range requests {
		r, answered := byID[i+1]
		if !answered {
			return unaddressed
		}
		if err := request.decode(r); err != nil {
			return err
		}
	}
	return nil
}

func encodeRequests(requests []Request) any {
	calls := make([]map[string]any, len(requests))
	for i, r := range requests {
		calls[i] = map[string]any{"jsonrpc": "2.0", "id": i + 1, "method": r.Method, "params": append([]any{}, r.Params...)}
	}
	if len(calls) == 1 {
		return calls[0]
	}
	return calls
}

func refusesBatch(status int, isArray bool, replies []reply) bool {
	for _, r := range replies {
		if r.Error != nil && !r.Error.transient() && (!isArray || r.Error.mentions("batch")) {
			return true
		}
	}
	return !isArray && (status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge)
}

func (q Request) decode(r reply) error {
	switch null := string(r.Result) == "null"; {
	case r.Error != nil:
		return fmt.Errorf("%s: %w", q.Method, r.Error)
	case null && q.Optional:
		return nil
	case null || json.Unmarshal(r.Result, q.Result) != nil:
		return fmt.Errorf("%s gave an empty or malformed result", q.Method)
	}
	return nil
}

func (c *Client) post(ctx context.Context, payload any) (status int, body []byte, err error) {
	encoded, err := json.Marshal(payload)
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.network.RPCURL, bytes.NewReader(encoded))
	if err != nil {
		return 0, nil, errors.New("its URL is not valid")
	}
	req.Header.Set("Content-Type", "application/json")
	// This key, which is not sent, lets net/http retry when an idle connection has died.
	req.Header["Idempotency-Key"] = nil
	resp, err := c.http.Do(req)
	if err != nil {
		return 0, nil, cmp.Or(ctx.Err(), errors.New(c.scrub(netguard.Cause(err).Error())))
	}
	defer resp.Body.Close()
	body, err = netguard.ReadAll(resp.Body, maxReplyBytes, "its reply")
	return resp.StatusCode, body, err
}

// scrub makes an endpoint's words safe to show. They may repeat the API key in its URL.
func (c *Client) scrub(message string) string {
	var secrets []string
	if u, err := url.Parse(c.network.RPCURL); err == nil {
		password, _ := u.User.Password()
		secrets = []string{u.User.Username(), password}
		query, _ := url.QueryUnescape(u.RawQuery)
		all := strings.Join([]string{u.Path, u.EscapedPath(), query, u.RawQuery}, "/")
		for part := range strings.FieldsFuncSeq(all, func(r rune) bool { return strings.ContainsRune("/&=", r) }) {
			// Shorter parts are words such as "v2" and "rpc".
			if len(part) >= 6 {
				secrets = append(secrets, part)
			}
		}
	}
	return safetext.Clip(safetext.Redact(safetext.Line(message), secrets...), 200)
}

func (c *Client) unavailable(err error) error {
	return c.failure(RPCUnavailable, "the RPC endpoint for %s failed: %w; try again, or set another", c.network.Name, err)
}

func (c *Client) failure(code fault.Code, format string, args ...any) error {
	return fault.New(code, format, args...).WithNext("vapi config set networks.%s.rpcUrl <url>", c.network.Name)
}
