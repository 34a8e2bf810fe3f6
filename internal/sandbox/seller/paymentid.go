package seller

import (
	"net/http"
	"regexp"
	"sync"

	"github.com/vapi/vapi/internal/sandbox/reply"
)

const (
	paymentIDKey     = "payment-identifier"
	paymentIDPattern = `^[A-Za-z0-9_-]{16,128}$`
)

var validPaymentID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(paymentIDPattern) })

func paymentIDExtension() Object {
	return Object{
		"info": Object{"required": true},
		"schema": Object{
			"type":       "object",
			"properties": Object{"required": Object{"type": "boolean"}, "id": Object{"type": "string", "pattern": paymentIDPattern}},
		},
	}
}

func (p *Payment) paymentID() string {
	id, _ := object(object(object(p.JSON["extensions"])[paymentIDKey])["info"])["id"].(string)
	return id
}

// answerFromPaymentID answers a sale whose id is unusable or already known.
func (s *Seller) answerFromPaymentID(sale *Sale) (answered bool) {
	id := sale.paymentID()
	stored, _ := s.replies.Load(id)
	first, known := stored.(*Sale)
	switch {
	case !validPaymentID().MatchString(id):
		reply.JSON(sale.W, http.StatusBadRequest, Object{"error": "A payment identifier is required"})
	case !known:
		return false
	case first.Signature.String() != sale.Signature.String():
		reply.JSON(sale.W, http.StatusConflict, Object{"error": "This payment identifier belongs to another payment"})
	default:
		sale.Settlement, sale.goods = first.Settlement, first.goods
		s.deliver(sale)
	}
	return true
}
