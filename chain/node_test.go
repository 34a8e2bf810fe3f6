package chain

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
)

const (
	genesis  = 1_700_000_000
	headAt   = 1_000_000
	testKey  = "s3cr3t-api-key"
	testLink = "/v2/" + testKey + "?token=" + testKey
)

// A node is an endpoint with the limits and faults of public ones. Its blocks
// are two seconds apart unless timeOf says otherwise.
type node struct {
	timeOf   func(block uint64) uint64
	logs     []Log // a nonce is spent if it has a log
	maxBatch int
	maxSpan  uint64
	// override replaces the fields of a method's answer, unless it returns nil.
	override func(method string) map[string]any

	mu    sync.Mutex
	calls map[string]int
	trips int
}

type call struct {
	ID     int
	Method string
	Params []json.RawMessage
}

func serve(t *testing.T, handler http.Handler) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	network := Known()[0]
	network.RPCURL = server.URL + testLink
	return Dial(network, nil)
}

func blockTime(block int64) time.Time { return time.Unix(genesis+2*block, 0).UTC() }

func refusal(message string) map[string]any {
	return map[string]any{"error": RPCError{Code: -32000, Message: message}}
}

func (n *node) count(method string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.calls[method]
}

func (n *node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.trips++
	body, _ := io.ReadAll(r.Body)
	var one call
	var batch []call
	var out any
	switch {
	case json.Unmarshal(body, &one) == nil:
		out = n.answer(one)
	case json.Unmarshal(body, &batch) != nil || (n.maxBatch > 0 && len(batch) > n.maxBatch):
		out = refusal("too many calls")
	default:
		var answers []any
		for _, c := range slices.Backward(batch) { // any order is allowed
			answers = append(answers, n.answer(c))
		}
		out = answers
	}
	_ = json.NewEncoder(w).Encode(out)
}

func (n *node) answer(c call) (fields map[string]any) {
	if n.calls == nil {
		n.calls = map[string]int{}
	}
	n.calls[c.Method]++
	if n.override != nil {
		fields = n.override(c.Method)
	}
	if fields == nil {
		fields = map[string]any{"result": n.result(c)}
	}
	if err, failed := fields["result"].(map[string]any); failed && err["error"] != nil {
		fields = err
	}
	fields["id"] = c.ID
	return fields
}

func (n *node) result(c call) any {
	switch c.Method {
	case "eth_getBlockByNumber":
		number := hexutil.Uint64(headAt)
		_ = json.Unmarshal(c.Params[0], &number) // "latest" leaves the head
		at := uint64(blockTime(int64(number)).Unix())
		if n.timeOf != nil {
			at = n.timeOf(uint64(number))
		}
		return map[string]any{"number": number, "timestamp": hexutil.Uint64(at)}
	case "eth_call":
		return n.tokenResult(c)
	case "eth_getTransactionReceipt":
		var tx Hash
		_ = json.Unmarshal(c.Params[0], &tx)
		if logs := n.logsWhere(func(l Log) bool { return l.Transaction == tx }); len(logs) > 0 {
			return map[string]any{"logs": logs}
		}
		return nil
	case "eth_getLogs":
		var q struct{ FromBlock, ToBlock hexutil.Uint64 }
		_ = json.Unmarshal(c.Params[0], &q)
		if q.ToBlock > headAt || (n.maxSpan > 0 && uint64(q.ToBlock-q.FromBlock) >= n.maxSpan) {
			return refusal("range is not allowed")
		}
		return n.logsWhere(func(l Log) bool { return q.FromBlock <= l.Block && l.Block <= q.ToBlock })
	}
	return hexutil.Uint64(8453)
}

// tokenResult gives an account its own address as its balance.
func (n *node) tokenResult(c call) any {
	var message struct{ Data hexutil.Bytes }
	_ = json.Unmarshal(c.Params[0], &message)
	last := common.BytesToHash(message.Data)
	if len(message.Data) == 4+32 {
		return last
	}
	if string(c.Params[1]) != `"`+hexutil.EncodeUint64(headAt)+`"` {
		return refusal("the state was not read at the pinned block")
	}
	if slices.ContainsFunc(n.logs, func(l Log) bool { return l.Topics[2] == last }) {
		return Hash{31: 1}
	}
	return Hash{}
}

func (n *node) logsWhere(keep func(Log) bool) []Log {
	return slices.DeleteFunc(append([]Log{}, n.logs...), func(l Log) bool { return !keep(l) })
}
