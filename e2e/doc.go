// Package e2e tests the built vapi binary against the sandbox. Money is checked
// on the chain and signatures at the seller, never in vapi's own ledger.
//
// Workflows are transcripts in testdata/script. What needs a faulty seller or
// several processes at once is a Go test.
package e2e
