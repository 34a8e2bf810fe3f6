package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/vapi/vapi/internal/sandbox/seller"
)

// mirror answers with the request that it got.
func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	seller.JSON(http.StatusOK, arguments{"request": r.Method + " " + r.URL.RequestURI(), "sent": string(body), "keyed": r.Header.Get("Authorization") != ""})(w, r)
}

// listsInLittleSpace holds 25 tools to 30 KB.
func (s *mcpSession) listsInLittleSpace() {
	s.t.Helper()
	s.keepsToClientRules()
	equal(s.t, "tools", len(s.tools), 25)
	size := len(s.listing())
	if s.t.Logf("the list has %d bytes", size); size >= 30_000 {
		s.t.Fatal("that is over 30 KB")
	}
}

func TestAPIsALargeRecursiveDocument(t *testing.T) {
	w := newAPIWorld(t)
	const count = 1000
	ref := func(i int) arguments { return arguments{"$ref": fmt.Sprint("#/components/schemas/S", i%count)} }
	schemas, paths, writes := arguments{}, arguments{}, []string{}
	for i := range count {
		properties := arguments{
			"kind": arguments{"type": "string", "enum": []string{fmt.Sprint("k", i)}}, "self": ref(i),
			"parts": arguments{"type": "array", "items": arguments{"oneOf": []any{ref(i + 1), ref(i + 2), ref(i * 7)}}},
		}
		for j := 0; j < 3 || i < 25 && j < 40; j++ {
			properties[fmt.Sprint("aFieldWithALongName", j)] = arguments{"type": "integer", "description": strings.Repeat("Words. ", 40)}
		}
		schemas[fmt.Sprint("S", i)] = arguments{"type": "object", "required": []string{"kind"}, "properties": properties}
	}
	for i := range 60 {
		body := arguments{"required": true, "content": arguments{"application/json": arguments{"schema": ref(i)}}}
		paths[fmt.Sprint("/things", i)] = arguments{
			"get":  arguments{"tags": []string{fmt.Sprint("Part", i%2)}},
			"post": arguments{"operationId": fmt.Sprint("make", i), "summary": strings.Repeat("Makes a thing. ", 40), "requestBody": body},
		}
		writes = append(writes, fmt.Sprint("make", i))
	}
	fields, err := json.Marshal(arguments{"paths": paths, "components": arguments{"schemas": schemas}})
	must(t, err)
	add := []string{"apis", "add", "big", w.document(string(fields[1 : len(fields)-1])), "--base-url", w.host(http.HandlerFunc(mirror))}
	w.json(add...).fails("too_many_tools", 2).says("60 tools", "--only", "Part0 (30)")
	w.json(append(add, "--only", strings.Join(writes[:25], ","))...).ok()

	s := w.mcp("--toolsets", "big")
	s.listsInLittleSpace()
	nested := func(kind string) arguments {
		return arguments{"kind": "k1", "self": arguments{"kind": "k1", "parts": []any{arguments{"kind": "k7", "parts": []any{arguments{"kind": kind}}}}}}
	}
	s.call("big.make1", nested("k49")).ok().has("body.request", "POST /things1").says("k49")
	s.call("big.make1", nested("k50")).fails("invalid_request", 2).has("field", "self.parts[0].parts[0].kind").says(`one of \"k8\", \"k9\", \"k49\"`)
}

// TestAPIsTheVapiVoiceAPI needs the OpenAPI document of api.vapi.ai. Its calls
// go to a local server.
func TestAPIsTheVapiVoiceAPI(t *testing.T) {
	document := os.Getenv("VAPI_TEST_VOICE_OPENAPI")
	if document == "" {
		t.Skip("VAPI_TEST_VOICE_OPENAPI names no file")
	}
	w := newAPIWorld(t)
	var only []string
	for _, noun := range []string{"Assistant", "Call", "PhoneNumber", "Tool", "Simulation"} {
		for _, verb := range []string{"create", "findAll", "findOne", "update", "remove"} {
			only = append(only, strings.Replace(noun+"Controller_"+verb, "CallController_remove", "CallController_deleteCallData", 1))
		}
	}
	add := []string{"apis", "add", "voice", document, "--base-url", w.host(http.HandlerFunc(mirror))}
	w.json(add...).fails("too_many_tools", 2).says("Assistants (2)")
	w.feeding("voice-key").json(append(add, "--key", "--only", strings.Join(only, ","), "--allow", "customer.number=+15550100")...).ok()
	s := w.mcp("--toolsets", "voice")
	s.listsInLittleSpace()

	function := arguments{"type": "function", "function": arguments{"name": "book_slot", "parameters": arguments{"type": "object", "properties": arguments{}}}}
	assistant := arguments{
		"name": "Desk", "firstMessage": "Hello", "serverMessages": []string{"end-of-call-report"},
		"model": arguments{"provider": "openai", "model": "gpt-4o", "messages": []any{arguments{"role": "system", "content": "Be brief."}}, "tools": []any{function}},
		"voice": arguments{"provider": "11labs", "voiceId": "burt"}, "transcriber": arguments{"provider": "deepgram", "model": "nova-2", "language": "en"},
	}
	allowed, other := arguments{"number": "+15550100"}, arguments{"number": "+15550199"}
	for _, call := range []struct {
		tool    string
		in      arguments
		request string
	}{
		{"AssistantController_create", assistant, "POST /assistant"},
		{"AssistantController_update", arguments{"id": "a1", "name": "Front"}, "PATCH /assistant/a1"},
		{"AssistantController_findAll", arguments{"limit": 5}, "GET /assistant?limit=5"},
		{"CallController_create", arguments{"assistant": assistant, "phoneNumberId": "p1", "customer": allowed}, "POST /call"},
		{"CallController_deleteCallData", arguments{"id": "c1"}, "DELETE /call/c1"},
		{"PhoneNumberController_create", arguments{"provider": "vapi", "numberDesiredAreaCode": "415"}, "POST /phone-number"},
		{"ToolController_create", function, "POST /tool"},
		{"SimulationController_create", arguments{"scenarioId": "s1", "personalityId": "p1"}, "POST /eval/simulation"},
	} {
		s.call("voice."+call.tool, call.in).ok().has("body.request", call.request).has("body.keyed", "true")
	}
	s.call("voice.AssistantController_create", arguments{"model": arguments{"provider": "openai", "model": "none"}}).
		fails("invalid_request", 2).has("field", "model.model").says("gpt-")
	s.call("voice.ToolController_create", arguments{"type": "none"}).fails("invalid_request", 2).has("field", "type").says("transferCall")
	for _, in := range []arguments{{"customer": other}, {"customerId": "c1"}, {"customer": allowed, "customers": []any{other}}, {"customers": []any{allowed, arguments{"sipUri": "sip:a@b"}}}} {
		s.call("voice.CallController_create", in).fails("value_not_allowed", 1)
	}
}
