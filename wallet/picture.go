package wallet

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/receipts"
)

// A Picture is a body that a model can look at.
type Picture struct {
	MediaType string
	Data      []byte
}

// Picture takes the body out of a collected result if it is an image of at most
// limit bytes, and otherwise returns nil. Not every viewer shows a picture or
// can save one, so its bytes stay stored under the result's ResponseID.
func (w *Wallet) Picture(r *Result, limit int64) *Picture {
	var data []byte
	if r.BodyEncoding != "base64" || r.BodyBytes > limit || json.Unmarshal(r.Body, &data) != nil {
		return nil
	}
	// A model's API refuses the whole conversation over a mislabelled image.
	mediaType := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return nil
	}
	if r.Truncated {
		whole, err := w.ReadOn(r.ResponseID, 0, limit)
		if err != nil || json.Unmarshal(whole.Body, &data) != nil {
			return nil
		}
	} else if w.keepPicture(r, data) != nil {
		return nil
	}
	r.Content = Content{Body: json.RawMessage("null"), ContentType: mediaType, BodyBytes: r.BodyBytes, ResponseID: r.ResponseID}
	return &Picture{mediaType, data}
}

func (w *Wallet) keepPicture(r *Result, data []byte) error {
	if r.Replayed {
		r.ResponseID = r.Receipt
		return nil
	}
	a, err := w.Account(r.Wallet)
	if err != nil {
		return err
	}
	id := store.NewID(clock.Now())
	spool := w.ledger.Responses.Spool(id, receipts.Head{Payer: a.Address, Token: w.caller.Origin.Token, Status: r.Status,
		Header: http.Header{"Content-Type": {r.ContentType}}})
	defer spool.Close()
	_, _ = spool.Write(data) // Keep reports a failure
	if err = spool.Keep(); err == nil {
		r.ResponseID = id
	}
	return err
}
