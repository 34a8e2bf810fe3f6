package wallet

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/lockfile"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// nodeWord is the node's own refusal, if err holds one.
func nodeWord(err error) error {
	if refusal, ok := errors.AsType[*chain.RPCError](err); ok {
		return refusal
	}
	return err
}

// lockGas keeps every other process from choosing a nonce until unlock is called.
func (w *Wallet) lockGas(ctx context.Context) (unlock func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, pooledPatience)
	defer cancel()
	return lockfile.Lock(ctx, filepath.Join(w.dir, "gas.lock"))
}

// A gasSender sends one account's transactions in order, under [Wallet.lockGas].
type gasSender struct {
	*Wallet
	network chain.Network
	account accounts.Account

	nonce *uint64
	// err stops all that follow, which would wait for ever behind a gap.
	err error
}

// sendFor is send for an entry's transaction. Gas that is USDC is reserved first.
func (s *gasSender) sendFor(ctx context.Context, e receipts.Entry, t chain.Transaction) (chain.Hash, error) {
	if !s.network.GasIsUSDC() {
		return s.send(ctx, t)
	}
	fee := receipts.Fee{Account: s.account.Address, Amount: chain.AmountOfWei(t.For(t.Gas)), Time: clock.Now()}
	if err := s.db.Update(func(tx *store.Tx) error { return fee.Reserve(tx, e) }); err != nil {
		return chain.Hash{}, err
	}
	hash, err := s.send(ctx, t)
	if hash == (chain.Hash{}) {
		_ = s.db.Update(fee.Release) // or it stays counted, which is the safe side
	}
	return hash, err
}

// send returns the transaction's hash if it may be mined.
func (s *gasSender) send(ctx context.Context, t chain.Transaction) (chain.Hash, error) {
	if s.err == nil && s.nonce == nil {
		s.nonce, s.err = s.firstNonce(ctx)
	}
	if s.err != nil {
		return chain.Hash{}, s.err
	}
	t.Nonce = *s.nonce
	signature, err := s.vault.Sign(KeyOf(s.account), t.Digest())
	if err != nil {
		return chain.Hash{}, err
	}
	signed := t.Signed([65]byte(signature))
	err = s.rpc(s.network).Broadcast(ctx, signed)
	if _, refused := errors.AsType[*chain.RPCError](err); refused {
		return chain.Hash{}, err
	}
	if err == nil {
		*s.nonce++
	}
	s.err = cmp.Or(err, s.db.Update(func(tx *store.Tx) error {
		key, now := gasKey(s.network, s.account), clock.Now()
		log, _ := gasLogs.Get(tx, key)
		gasLogs.Put(tx, key, gasLog{NextNonce: *s.nonce, Time: now, Count: log.today(now) + 1})
		return nil
	}))
	return chain.TransactionHash(signed), nil
}

func (s *gasSender) firstNonce(ctx context.Context) (*uint64, error) {
	nonce, err := s.rpc(s.network).NextNonce(ctx, s.account.Address)
	if err != nil {
		return nil, err
	}
	return &nonce, s.db.View(func(tx *store.Tx) error {
		if log, _ := gasLogs.Get(tx, gasKey(s.network, s.account)); clock.Now().Sub(log.Time).Abs() < nonceMemory {
			nonce = max(nonce, log.NextNonce)
		}
		return nil
	})
}
