package hosted

import (
	"errors"
	"html/template"
	"net/http"

	"github.com/ethereum/go-ethereum/common"
)

var page = template.Must(template.New("link").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Link an agent · vapi sandbox</title>
<body style="font: 1rem/1.5 system-ui; max-width: 36rem; margin: 3rem auto; padding: 0 1rem; overflow-wrap: anywhere">
<h1>Link an agent</h1>
<p>This is the sandbox's stand-in for the hosted service. Nothing here is real money.</p>
{{with .Notice}}<p role="status"><strong>{{.}}</strong></p>{{end}}
{{with .Agent}}
<p>The agent <strong>{{.Label}}</strong> ({{.Wallet}}) shows the code <strong>{{$.Code}}</strong> and asks for{{range .Scopes}} <code>{{.}}</code>{{end}},
with a Router allowance of ${{.RouterAllowanceUSD}} a day.</p>
<form method="post" action="/link">
<input type="hidden" name="code" value="{{$.Code}}">
<p><label>Owner's address <input name="owner" value="{{$.Owner}}" size="44"></label></p>
{{with .Device}}<p><label><input type="checkbox" name="trust"> Trust the device {{.}} to link more accounts</label></p>{{end}}
<button name="decision" value="approve">Approve</button> <button name="decision" value="deny">Deny</button>
</form>
{{else}}
<form action="/link"><label>Code <input name="code" placeholder="XXXX-XXXX"></label> <button>Continue</button></form>
{{end}}
`))

type pageContent struct {
	Notice, Code string
	Owner        common.Address
	Agent        *Agent
}

func (s *Service) servePage(w http.ResponseWriter, r *http.Request) {
	content := pageContent{Code: r.FormValue("code"), Owner: Owner}
	var err error
	if content.Code != "" {
		err = s.decide(content.Code, func(g *grant) error { content.Agent = new(g.Agent); return nil })
	}
	show(w, content, err)
}

func (s *Service) serveDecision(w http.ResponseWriter, r *http.Request) {
	code, owner := r.PostFormValue("code"), r.PostFormValue("owner")
	switch {
	case r.PostFormValue("decision") == "deny":
		show(w, pageContent{Notice: "Denied."}, s.Deny(code))
	case owner != "" && !common.IsHexAddress(owner):
		show(w, pageContent{}, errors.New("the owner is not an address"))
	default:
		approval := Approval{Owner: common.HexToAddress(owner), Trust: r.PostFormValue("trust") != ""}
		show(w, pageContent{Notice: "Approved. You can close this page."}, s.Approve(code, approval))
	}
}

func show(w http.ResponseWriter, content pageContent, err error) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		content.Notice = "That did not work: " + err.Error() + "."
	}
	_ = page.Execute(w, content) // fails only when the caller has left
}
