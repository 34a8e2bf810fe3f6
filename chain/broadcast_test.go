package chain

import "testing"

func TestBroadcastIsRefusedOnlyIfTheNodeLacksTheTransaction(t *testing.T) {
	t.Parallel()
	for known, lookup := range map[bool]any{true: map[string]any{"nonce": "0x0"}, false: nil} {
		client := serve(t, &node{override: func(method string) map[string]any {
			return map[string]map[string]any{"eth_sendRawTransaction": refusal("nonce too low"), "eth_getTransactionByHash": {"result": lookup}}[method]
		}})
		if err := client.Broadcast(t.Context(), []byte{2}); (err == nil) != known {
			t.Errorf("known %v: got %v", known, err)
		}
	}
}
