package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const (
	bookingKey = "sk-salon/4f9a+c2=="

	bookingDocument = `
openapi: 3.1.0
info: {title: Salon, version: 1}
servers: [{url: /v1}]
security: [{bearer: []}]
paths:
  /services:
    get: {operationId: services, summary: List services, tags: [Menu]}
  /availability:
    get:
      operationId: availability
      tags: [Diary]
      parameters:
        - {name: service, in: query, required: true, schema: &service {type: string, enum: [cut, colour]}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 3}}
  /holds:
    post:
      operationId: hold
      tags: [Diary]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [service, start], properties: {service: *service, start: {type: string}}}
  /bookings:
    post:
      operationId: book
      tags: [Diary]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [hold, customer]
              properties: {hold: {type: string}, customer: {$ref: '#/components/schemas/Customer'}}
  /bookings/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    patch:
      operationId: move
      tags: [Diary]
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema: {type: object, required: [start], properties: {start: {type: string}}}
    delete: {operationId: cancel, tags: [Diary]}
components:
  securitySchemes: {bearer: {type: http, scheme: bearer}}
  schemas:
    Customer:
      type: object
      required: [name]
      properties: {name: {type: string}, phone: {type: [string, "null"]}}
`
)

// A salon books appointments for whoever has its key.
type salon struct {
	mu              sync.Mutex
	requests        int
	holds, bookings map[string]string // id → start
}

func (s *salon) handler() http.Handler {
	s.holds, s.bookings = map[string]string{}, map[string]string{}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /openapi.yaml", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, bookingDocument) })
	route := func(pattern string, answer func(r *http.Request, body arguments) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.requests++; r.Header.Get("Authorization") != "Bearer "+bookingKey {
				http.Error(w, "no key", http.StatusUnauthorized)
				return
			}
			var body arguments
			if r.Header.Get("Content-Type") == "application/json" {
				_ = json.NewDecoder(r.Body).Decode(&body)
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer(r, body))
		})
	}
	route("GET /v1/services", func(r *http.Request, _ arguments) any {
		return arguments{"services": []string{"cut", "colour"}, "you": r.Header.Get("Authorization")}
	})
	route("GET /v1/availability", func(r *http.Request, _ arguments) any {
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		return []string{"09:00", "10:00", "11:00"}[:limit]
	})
	route("POST /v1/holds", func(_ *http.Request, body arguments) any {
		s.holds["h1"], _ = body["start"].(string)
		return arguments{"id": "h1"}
	})
	route("POST /v1/bookings", func(_ *http.Request, body arguments) any {
		s.bookings["b 1/a"] = s.holds[body["hold"].(string)]
		return arguments{"id": "b 1/a", "customer": body["customer"]}
	})
	route("PATCH /v1/bookings/{id}", func(r *http.Request, _ arguments) any {
		s.bookings[r.PathValue("id")] = r.PostFormValue("start")
		return s.bookings
	})
	route("DELETE /v1/bookings/{id}", func(r *http.Request, _ arguments) any {
		delete(s.bookings, r.PathValue("id"))
		return s.bookings
	})
	return mux
}

func (s *salon) seen() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func TestAPIsABookingFromStartToEnd(t *testing.T) {
	w, shop := newAPIWorld(t), &salon{}
	document := w.host(shop.handler()) + "/openapi.yaml"
	w.json("config", "set", "allowPrivateNetwork", "false").ok()

	w.feeding(bookingKey+"\r\n").json("apis", "add", "salon", document, "--key").ok().
		has("tools.length", "2").has("withheld", `["book","move","cancel","hold"]`).has("hasKey", "true")
	w.json("apis", "add", "salon", document).fails("api_exists", 1)
	w.json("apis", "add", "salon", document, "--replace", "--only", "menu, diary,hold,book,move,DELETE /bookings/{id}", "--allow", "phone=+15550100").ok().
		has("tools.length", "6").has("hasKey", "true")

	s := w.mcp("--toolsets", "salon")
	equal(t, "tools", strings.Join(s.names(), " "), "salon.availability salon.book salon.cancel salon.hold salon.move salon.services")
	s.keepsToClientRules()
	s.call("salon.services", nil).ok().has("body.services.0", "cut").has("body.you", "Bearer [redacted]").has("payment", "null")
	s.call("salon_availability", arguments{"service": "cut", "limit": "2"}).ok().has("body", `["09:00","10:00"]`)
	hold := s.call("salon.hold", arguments{"service": "cut", "start": "09:00"}).ok().get("body.id")

	before := shop.seen()
	s.call("salon.hold", arguments{"service": "my-secret", "start": "09:00"}).fails("invalid_request", 2).has("field", "service").says(`\"cut\" or \"colour\"`)
	s.call("salon.hold", arguments{"service": "cut", "start": "09:00", "maxPrice": 1}).fails("invalid_request", 2).says("service, start")
	s.call("salon.book", arguments{"hold": hold, "customer": arguments{"phone": "+15550100"}}).fails("invalid_request", 2).has("field", "customer.name")
	s.call("salon.book", arguments{"hold": hold, "customer": arguments{"name": "A", "phone": "my-secret"}}).fails("value_not_allowed", 1).says("+15550100")
	s.call("salon.cancel", arguments{"id": "../services"}).fails("invalid_request", 2).has("field", "id")
	equal(t, "requests for refused calls", shop.seen(), before)

	id := s.call("salon.book", arguments{"hold": hold, "customer": `{"name":"A","phone":"+15550100"}`}).ok().has("body.customer.name", "A").get("body.id")
	s.call("salon.move", arguments{"id": id, "start": "11:00 +01"}).ok().has("body", `{"b 1/a":"11:00 +01"}`)
	w.vapi("apis", "call", "salon", "cancel", "id="+id).ok().says("{}")
	s.keptItsSecrets(bookingKey, "my-secret")
	equal(t, "spent", w.spent(), 0)

	w.json("apis", "remove", "salon").ok()
	w.homeLacks("api/salon")
}
