package wallet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/natefinch/atomic"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/netguard"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/internal/version"
)

// The ways in which a report fails.
const (
	CodeReportNotSaved fault.Code = "report_not_saved"
	CodeReportNotSent  fault.Code = "report_not_sent"
)

// MaxReportLength is the most characters that a report's message may have.
const MaxReportLength = 10_000

const (
	reportReceipts = 5
	reportPatience = 10 * time.Second
	newIssueURL    = "https://github.com/vapi/vapi/issues/new"
)

// A ReportRequest describes a problem.
type ReportRequest struct {
	Message string
	// IncludeAddresses adds the payer and payee of each receipt.
	IncludeAddresses bool
	// Send posts the report to the hosted service. Otherwise it is only saved.
	Send bool
}

// A Report is all that support is told. It has no URL, amount or secret.
type Report struct {
	Message       string   `json:"message"`
	ClientVersion string   `json:"clientVersion"`
	OS            ReportOS `json:"os"`
	// Runtime is Go's version, under the key that the service expects.
	Runtime          string            `json:"node"`
	ReceiptIDs       []string          `json:"receiptIds"`
	ReceiptAddresses []ReportAddresses `json:"receiptAddresses,omitempty"`
}

// A ReportOS names the system as Node.js does, which is what the service knows.
type ReportOS struct {
	Platform string `json:"platform"`
	Release  string `json:"release"`
	Arch     string `json:"arch"`
}

// ReportAddresses are the two ends of one payment.
type ReportAddresses struct {
	ReceiptID string        `json:"receiptId"`
	Payer     chain.Address `json:"payer"`
	PayTo     chain.Address `json:"payTo"`
}

// A ReportResult says where a report went.
type ReportResult struct {
	Path string `json:"path"`
	// IssueURL opens a new public issue. It holds no receipt or address.
	IssueURL     string `json:"issueUrl"`
	ResponseCode int    `json:"responseCode,omitempty"`
	Report       Report `json:"report"`
}

// Report saves a description of a problem with the ids of the latest receipts
// that the caller may see, and sends it if asked to.
func (w *Wallet) Report(ctx context.Context, r ReportRequest) (ReportResult, error) {
	message := strings.TrimSpace(r.Message)
	if n := utf8.RuneCountInString(message); n == 0 || n > MaxReportLength {
		return ReportResult{}, invalid("The message must have from 1 to %d characters.", MaxReportLength)
	}
	report := Report{
		Message: message, ClientVersion: version.String(), Runtime: runtime.Version(), ReceiptIDs: []string{},
		OS: ReportOS{nodeName(runtime.GOOS), osRelease(), nodeName(runtime.GOARCH)},
	}
	// A ledger that cannot be read may be the very thing to report.
	latest, _ := w.Receipts(Selection{AllAccounts: true}, reportReceipts)
	for _, receipt := range latest.Receipts {
		report.ReceiptIDs = append(report.ReceiptIDs, receipt.ID)
		if r.IncludeAddresses {
			report.ReceiptAddresses = append(report.ReceiptAddresses, ReportAddresses{receipt.ID, receipt.Payer, receipt.Quote.PayTo})
		}
	}

	path := filepath.Join(w.dir, "reports", store.NewID(clock.Now())+".json")
	body, err := json.MarshalIndent(report, "", "  ")
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700)); err == nil {
		err = atomic.WriteFile(path, bytes.NewReader(append(body, '\n')))
	}
	if err != nil {
		return ReportResult{}, fault.New(CodeReportNotSaved, "The report could not be saved, and was not sent: %w.", err).WithNext("vapi doctor")
	}
	result := ReportResult{Path: path, IssueURL: report.issueURL(), Report: report}
	if r.Send {
		if result.ResponseCode, err = w.sendReport(ctx, body); err != nil {
			return result, fault.New(CodeReportNotSent, "The report is saved at %s, but sending it failed: %w. Try again, or open an issue at %s.",
				path, err, newIssueURL).With("path", path).With("issueUrl", result.IssueURL)
		}
	}
	return result, nil
}

func (w *Wallet) sendReport(ctx context.Context, body []byte) (status int, err error) {
	cfg, err := w.Settings()
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, reportPatience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, cfg.RegistryURL+"/api/support/reports", bytes.NewReader(body))
	if err != nil {
		return 0, netguard.Cause(err)
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := w.own.Do(req)
	if err != nil {
		return 0, netguard.Cause(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		err = fmt.Errorf("the service answered HTTP %d", resp.StatusCode)
	}
	return resp.StatusCode, err
}

// issueURL clips the message, since a server takes a URL of about 8 KB.
func (r Report) issueURL() string {
	body := fmt.Sprintf("%s\n\nvapi %s, %s %s %s, %s", safetext.Clip(safetext.Text(r.Message), 500),
		r.ClientVersion, r.OS.Platform, r.OS.Release, r.OS.Arch, r.Runtime)
	return newIssueURL + "?" + url.Values{"title": {safetext.Brief(r.Message, 70)}, "body": {body}}.Encode()
}

func nodeName(goName string) string {
	return cmp.Or(map[string]string{"windows": "win32", "amd64": "x64", "386": "ia32"}[goName], goName)
}
