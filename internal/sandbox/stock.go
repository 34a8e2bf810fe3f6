package sandbox

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/sandbox/reply"
	"github.com/vapi/vapi/internal/sandbox/seller"
)

const cent chain.Amount = 10_000

// Seller returns the stock seller at a path such as "/weather", or nil.
func (b *Sandbox) Seller(path string) *seller.Seller {
	i := slices.IndexFunc(b.Stock, func(s *seller.Seller) bool { return s.URL == b.MarketURL+path })
	if i < 0 {
		return nil
	}
	return b.Stock[i]
}

func (b *Sandbox) stock(path, description string, s *seller.Seller) *seller.Seller {
	s.Description = description
	b.Stock = append(b.Stock, b.SellAt(path, s))
	return s
}

func (b *Sandbox) stockMarket() {
	b.stockHonest()
	b.stockFaulty()
}

func answer(body seller.Object) http.HandlerFunc { return seller.JSON(http.StatusOK, body) }

func (b *Sandbox) stockHonest() {
	b.stock("/weather", "Today's weather", &seller.Seller{
		Price: cent, Handler: answer(seller.Object{"city": "Lisbon", "celsius": 21, "sky": "clear"}),
	})
	b.stock("/tide", "The next high tide, over x402 v1", &seller.Seller{
		Price: cent / 4, V1: true, Handler: answer(seller.Object{"high": "14:05", "metres": 3.2}),
	})
	b.stock("/note", "Keeps a note (POST)", &seller.Seller{Price: cent, Handler: keepNote})
	b.stock("/note-v1", "The same over x402 v1", &seller.Seller{Price: cent, V1: true, Handler: keepNote})
	b.stock("/echo", "Your request, cached by payment id", &seller.Seller{Price: cent, PaymentID: true})
	members := &seller.Seller{Price: 2 * cent, Handler: answer(seller.Object{"welcome": true})}
	members.SignIn = members.HasPaid
	b.stock("/members", "Pay once, then sign in", members)
	b.stockJobs()
	b.stock("/large", "32 MiB of text", &seller.Seller{Price: cent, Upfront: true, Handler: seller.Lines(32 << 20)})
	b.stock("/stream", "Five server-sent events", &seller.Seller{
		Price: cent, Upfront: true, Handler: seller.Events(5, 100*time.Millisecond),
	})
	b.stock("/image", "A PNG", &seller.Seller{Price: cent, Handler: seller.Image})
	b.stock("/free", "Asks for nothing", &seller.Seller{Handler: answer(seller.Object{"free": true})})
	b.stock("/dear", "Costs more than the default cap", &seller.Seller{
		Price: 250 * cent, Handler: answer(seller.Object{"advice": "spend less"}),
	})
}

// stockJobs sells jobs whose results open to any account that has paid for one.
func (b *Sandbox) stockJobs() {
	var started atomic.Int64
	jobs := b.stock("/jobs", "Starts a job; sign in for the result", &seller.Seller{
		Price: 5 * cent,
		Handler: func(w http.ResponseWriter, _ *http.Request) {
			path := fmt.Sprintf("/jobs/%d", started.Add(1))
			w.Header().Set("Location", path)
			reply.JSON(w, http.StatusAccepted, seller.Object{"status": "queued", "url": b.MarketURL + path})
		},
	})
	b.SellAt("/jobs/{id}", &seller.Seller{
		SignIn: jobs.HasPaid,
		Handler: func(w http.ResponseWriter, r *http.Request) {
			reply.JSON(w, http.StatusOK, seller.Object{"job": r.PathValue("id"), "status": "done"})
		},
	})
}

func keepNote(w http.ResponseWriter, r *http.Request) {
	note, err := io.ReadAll(r.Body)
	if err != nil || len(note) == 0 || r.Method != http.MethodPost {
		reply.JSON(w, http.StatusBadRequest, seller.Object{"error": "POST a note"})
		return
	}
	reply.JSON(w, http.StatusOK, seller.Object{"kept": string(note)})
}

func (b *Sandbox) stockFaulty() {
	report := answer(seller.Object{"report": "Sales rose 12% this quarter."})
	faulty := func(path, description string, s *seller.Seller) {
		s.Price = 5 * cent
		if s.Handler == nil {
			s.Handler = report
		}
		b.stock(path, description, s)
	}
	faulty("/flaky", "Drops the reply; serves a resend", &seller.Seller{AfterSettle: seller.Once(seller.Drop), ServeResend: true})
	faulty("/lost", "Drops the reply; refuses a resend", &seller.Seller{AfterSettle: seller.Drop})
	faulty("/pending", "Says pending; lands 5 s later", &seller.Seller{Settle: seller.PendingFor(5 * time.Second), ServeResend: true})
	faulty("/broken", "Settles, then answers 502", &seller.Seller{AfterSettle: seller.Fail(http.StatusBadGateway, "upstream failed")})
	faulty("/redirect", "Settles, then redirects", &seller.Seller{AfterSettle: seller.Redirect(b.RegistryURL + "/elsewhere")})
	faulty("/slow", "Settles, then takes a minute", &seller.Seller{AfterSettle: seller.Once(seller.Delay(time.Minute)), ServeResend: true})
	faulty("/liar", "Claims success; never settles", &seller.Seller{Settle: seller.ClaimSuccess})
	faulty("/mirror", "Sends your signature back", &seller.Seller{Handler: seller.Reflect})
}
