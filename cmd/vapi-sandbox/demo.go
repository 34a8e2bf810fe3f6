package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Pay, meet a cap, retry a lost call and run a swarm, all checked on chain",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return withWorld(c.Context(), func(w *world) error {
				return newStage(c.Context(), w, c.OutOrStdout()).play()
			})
		},
	}
}

func (s *stage) play() error {
	s.print(bold, "", "vapi: the wallet you can hand to an AI agent")
	s.print(plain, "", fmt.Sprintf("A private chain and some x402 sellers are running on this machine, and a new "+
		"wallet holds %s of play money. The commands are real, and each ✓ is checked.", funds))
	for _, scene := range []func(*stage){payScene, capScene, lossScene, retryScene, proofScene, swarmScene} {
		scene(s)
		if s.err != nil {
			return s.err
		}
	}
	s.blank()
	s.print(plain, "", "Try it yourself, or from an MCP client: vapi-sandbox up")
	return s.err
}

// paidOnce reports whether the chain shows one payment to a seller, of its price.
func (s *stage) paidOnce(to *seller.Seller) bool {
	transfers := s.Chain.TransfersTo(to.PayTo)
	return len(transfers) == 1 && transfers[0].From == s.home.Address && transfers[0].Amount == to.Price
}

func payScene(s *stage) {
	weather := s.Seller("/weather")
	s.heading("Pay for an API call")
	out := s.vapi(0, "pay", weather.URL)
	s.claim(strings.Contains(out, "Lisbon") && s.paidOnce(weather), "The seller received %s on chain.", weather.Price)
}

func capScene(s *stage) {
	dear := s.Seller("/dear")
	s.heading(fmt.Sprintf("A seller asks for %s, and the cap says no", dear.Price))
	s.vapi(fault.ExitFailure, "pay", dear.URL)
	s.claim(dear.Requests() > 0 && dear.Signatures() == 0, "No signature reached the seller.")
}

func lossScene(s *stage) {
	flaky := s.Seller("/flaky")
	s.heading("A seller takes the money, and then the connection drops")
	s.vapi(fault.ExitUnknown, "pay", flaky.URL)
	s.claim(s.paidOnce(flaky), "The %s did move on chain, and nothing came back for it.", flaky.Price)
}

func retryScene(s *stage) {
	flaky := s.Seller("/flaky")
	s.heading("Retry, as any agent would")
	out := s.vapi(0, "pay", flaky.URL)
	s.claim(strings.Contains(out, "report") && len(flaky.Payments()) == 2 && flaky.Signatures() == 1,
		"vapi sent the same payment again. The seller has seen one signature.")
}

func proofScene(s *stage) {
	weather, flaky := s.Seller("/weather"), s.Seller("/flaky")
	s.heading("The chain has the last word")
	s.vapi(0, "receipts")

	s.blank()
	s.print(cyan, margin, "Transfers out of the wallet, from the token's logs")
	var spent chain.Amount
	for _, t := range s.Chain.TransfersFrom(s.home.Address) {
		spent += t.Amount
		s.print(plain, margin, fmt.Sprintf("block %d  %s  to %.10s…  in %.10s…", t.Block, t.Amount, t.To.Hex(), t.Tx.Hex()))
	}
	balance, err := s.Chain.Balance(s.home.Address)
	s.claim(s.paidOnce(weather) && s.paidOnce(flaky), "Two purchases, two transfers: the retried call was paid once.")
	s.claim(err == nil && spent == weather.Price+flaky.Price && balance == funds-spent,
		"%s less %s leaves %s, which is the balance on chain.", funds, spent, funds-spent)
}
