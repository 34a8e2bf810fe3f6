package gateway

import (
	"net/http"
	"strconv"

	"github.com/vapi/vapi/accounts"
	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/wallet"
	"github.com/vapi/vapi/x402"
)

// refuse answers with a failure, in the fields that --json gives it.
func (v *visit) refuse(failure *fault.Error) {
	v.note("code", string(failure.Code))
	v.note("receipt", failure.Receipt)
	status, retry := statusOf(failure)
	header := v.Header()
	header.Set(wallet.HeaderError, string(failure.Code))
	if failure.Receipt != "" {
		header.Set(wallet.HeaderReceipt, failure.Receipt)
	}
	// OpenAI's and Anthropic's SDKs put this before the status.
	header.Set("X-Should-Retry", strconv.FormatBool(retry))
	switch failure.Code {
	case CodeBusy:
		header.Set("Retry-After", "1")
	case CodeInvalidToken:
		header.Set("WWW-Authenticate", `Bearer realm="vapi", error="invalid_token"`)
	}
	v.writeJSON(status, failure)
}

// statusOf returns a failure's status, and whether the same request may fare
// better in a moment. Sending it is safe either way: a repeat signs nothing new.
func statusOf(failure *fault.Error) (status int, retry bool) {
	answered, _ := failure.Details["status"].(int) // what the seller said to the payment
	switch failure.Code {
	case CodeInvalidToken, receipts.CodeBudgetEnded:
		return http.StatusUnauthorized, false
	case receipts.CodeMaxPrice, receipts.CodePerCallCap, receipts.CodePerDayCap, receipts.CodeBudget,
		receipts.CodeApprovalRequired, wallet.CodeInsufficientBalance:
		return http.StatusPaymentRequired, false
	case CodeHost, CodeOrigin, wallet.CodeScope, accounts.CodeUnknown, netguard.PrivateAddress,
		receipts.CodePaused, receipts.CodeNotAllowed, receipts.CodeTreasury:
		return http.StatusForbidden, false
	case CodeNoRoute:
		return http.StatusNotFound, false
	case wallet.CodeAlreadyPaid:
		return http.StatusGone, false
	case receipts.CodeRequestConflict:
		return http.StatusUnprocessableEntity, false // SDKs retry a 409
	case CodeBusy:
		return http.StatusTooManyRequests, true
	case wallet.CodeRejected, wallet.CodeUnknown:
		switch {
		case answered == http.StatusPaymentRequired && failure.Code == wallet.CodeUnknown:
			return http.StatusBadGateway, true // it may be settling
		case answered/100 == 4 && answered != http.StatusProxyAuthRequired:
			return answered, answered == http.StatusRequestTimeout || answered == http.StatusTooManyRequests
		}
		return http.StatusBadGateway, true
	case wallet.CodeNotDelivered:
		return http.StatusBadGateway, answered == 0 || answered >= http.StatusInternalServerError
	case wallet.CodeRequestFailed, wallet.CodeUnreadable:
		return http.StatusBadGateway, true
	case x402.InvalidChallenge, x402.UnsupportedChallenge, x402.OriginMismatch, chain.UnsupportedNetwork:
		return http.StatusBadGateway, false
	case wallet.CodeStillRunning:
		return http.StatusGatewayTimeout, true
	case vault.Locked, store.CodeUnavailable:
		return http.StatusServiceUnavailable, failure.Code == store.CodeUnavailable
	}
	switch {
	case failure.ExitCode == fault.ExitUsage && failure.Code == netguard.TooLarge:
		return http.StatusRequestEntityTooLarge, false
	case failure.ExitCode == fault.ExitUsage:
		return http.StatusBadRequest, false
	case failure.Code == netguard.TooLarge, failure.Code == netguard.InvalidURL, failure.Code == netguard.InsecureURL:
		return http.StatusBadGateway, false // the seller's headers, or its redirect
	}
	return http.StatusInternalServerError, false
}
