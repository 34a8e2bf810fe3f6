package mcp

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/wallet"
)

type everyKind struct {
	InWallet
	Name    string             `arg:"name,required" range:"1,8"`
	Mode    string             `arg:"mode" enum:"lead,each"`
	Count   int                `arg:"count" range:"1,50" json:",omitempty"`
	Pack    int                `arg:"pack" enum:"1,5" json:",omitempty"`
	Flag    bool               `arg:"flag" json:",omitempty"`
	USD     *chain.Amount      `arg:"usd" json:",omitempty"`
	Ceiling *wallet.Limit      `arg:"ceiling" json:",omitempty"`
	Payee   *chain.Address     `arg:"payee" json:",omitempty"`
	Weights map[string]float64 `arg:"weights" json:",omitempty"`
	Turns   []struct {
		Role string `arg:"role,required" enum:"user"`
	} `arg:"turns" range:"1,2" json:",omitempty"`
}

func decoded(effect Effect, arguments string) (string, error) {
	tool := &Tool{Effect: effect, Handler: Handle(func(_ context.Context, _ *Call, in everyKind) (everyKind, error) { return in, nil })}
	in, err := tool.run(context.Background(), &Call{tool: tool, arguments: json.RawMessage(arguments)})
	text, _ := json.Marshal(in)
	return string(text), err
}

func TestArgumentsAsModelsWriteThem(t *testing.T) {
	for written, clean := range map[string]string{
		`"count":"7"`:                     `"count":7`,
		`"count":7.0`:                     `"count":7`,
		`"flag":"true"`:                   `"flag":true`,
		`"mode":"LEAD"`:                   `"mode":"lead"`,
		`"usd":"$0.10"`:                   `"usd":0.1`,
		`"usd":1e-05`:                     `"usd":"0.00001"`,
		`"account":"a"`:                   `"wallet":"a"`,
		`"usd":null,"mode":""`:            `"flag":false`,
		`"turns":"[{\"role\":\"user\"}]"`: `"turns":[{"role":"user"}]`,
	} {
		got, err := decoded(Spends, `{"name":"n",`+written+`}`)
		want, cleanErr := decoded(Spends, `{"name":"n",`+clean+`}`)
		if got != want || err != nil || cleanErr != nil {
			t.Errorf("%s gives %s (%v), want %s (%v)", written, got, err, want, cleanErr)
		}
	}
	got, _ := decoded(Reads, `{"name":"n","usd":0.29,"ceiling":"off","pack":5,"weights":{"a":1.5},"unknown":1}`)
	if want := `{"Wallet":"","Name":"n","Mode":"","Pack":5,"USD":"290000","Ceiling":{"Amount":null},"Weights":{"a":1.5}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnAccountUnderAnotherWordIsNotTheDefault(t *testing.T) {
	tool := &Tool{Effect: Reads, Handler: Handle(func(_ context.Context, _ *Call, in InWallet) (string, error) { return in.Wallet, nil })}
	for _, arguments := range []string{`{"name":"a"}`, `{"wallet":null,"account":"a"}`, `{"wallet":"","name":"a"}`, `{"wallet":"a","name":"b"}`} {
		if got, err := tool.run(t.Context(), &Call{tool: tool, arguments: json.RawMessage(arguments)}); got != "a" {
			t.Errorf("%s selects %q (%v)", arguments, got, err)
		}
	}
}

func TestARefusalNamesTheFieldAndNotTheValue(t *testing.T) {
	for _, c := range []struct{ arguments, field, allowed string }{
		{`"name":null`, "name", "required"},
		{`"name":"SECRET-SECRET"`, "name", "1 to 8 characters"},
		{`"name":12`, "name", "a string"},
		{`"mode":"SECRET"`, "mode", "one of lead, each"},
		{`"count":51`, "count", "1 to 50"},
		{`"count":1.5`, "count", "whole number"},
		{`"count":"NaN"`, "count", "whole number"},
		{`"pack":2`, "pack", "one of 1, 5"},
		{`"flag":"SECRET"`, "flag", "true or false"},
		{`"usd":-1`, "usd", "0 or more"},
		{`"usd":""`, "usd", "dollars"},
		{`"usd":"off"`, "usd", "dollars"},
		{`"usd":"1,000"`, "usd", "no comma"},
		{`"usd":1e-7`, "usd", "6 decimals"},
		{`"usd":1e300`, "usd", "dollars"},
		{`"payee":"0xSECRET"`, "payee", "40 hex digits"},
		{`"weights":{"SECRET":"x"}`, "weights.*", "a number"},
		{`"turns":[]`, "turns", "1 to 2 items"},
		{`"turns":[{"role":"SECRET"}]`, "turns[0].role", "one of user"},
		{`"maxPrice":1`, "maxPrice", "which takes wallet, name"},
		{`"SECRET-0123":1`, "…", "not an argument"},
		{`"wallet":"a","account":"SECRET"`, "account", "not an argument"},
	} {
		_, err := decoded(Spends, `{"name":"n",`+c.arguments+`}`)
		if !fault.Is(err, fault.InvalidInput) {
			t.Errorf("%s: got %v, want a refusal", c.arguments, err)
			continue
		}
		wire, _ := json.Marshal(err)
		if fault.From(err).Details["field"] != c.field || !strings.Contains(err.Error(), c.allowed) || strings.Contains(string(wire), "SECRET") {
			t.Errorf("%s: got %s", c.arguments, wire)
		}
	}
}
