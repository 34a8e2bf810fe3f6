package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"os/exec"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// arguments are a tool's.
type arguments = map[string]any

// An mcpClient says what kind of client to connect.
type mcpClient struct {
	name, revision string
	// reply answers a form. Without it the client shows none.
	reply func(*sdk.ElicitParams) *sdk.ElicitResult
	// manual leaves it to the test to call again with the reply.
	manual bool
}

// An mcpSession is the Go SDK's client on a real `vapi mcp`.
type mcpSession struct {
	*world
	client        *sdk.ClientSession
	server        *exec.Cmd
	input, output io.Closer
	stderr        strings.Builder

	tools map[string]*sdk.Tool
	// called has the tools that have succeeded, and heard every answer.
	called map[string]bool
	heard  strings.Builder
}

func (w *world) mcp(flags ...string) *mcpSession { return w.mcpAs(mcpClient{}, flags...) }

func (w *world) mcpAs(kind mcpClient, flags ...string) *mcpSession {
	w.t.Helper()
	s := &mcpSession{world: w, server: w.command(append([]string{"mcp"}, flags...)...), tools: map[string]*sdk.Tool{}, called: map[string]bool{}}
	s.server.Stderr = &s.stderr
	in, err := s.server.StdinPipe()
	must(w.t, err)
	out, err := s.server.StdoutPipe()
	must(w.t, err)
	must(w.t, s.server.Start())
	s.input, s.output = in, out
	w.t.Cleanup(func() { s.end() })

	options := &sdk.ClientOptions{MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: kind.manual}}
	if kind.reply != nil {
		options.ElicitationHandler = func(_ context.Context, r *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			return kind.reply(r.Params), nil
		}
	}
	s.client, err = sdk.NewClient(&sdk.Implementation{Name: cmp.Or(kind.name, "test"), Version: "1"}, options).
		Connect(w.t.Context(), &sdk.IOTransport{Reader: out, Writer: in}, &sdk.ClientSessionOptions{ProtocolVersion: kind.revision})
	must(w.t, err)
	for tool, err := range s.client.Tools(w.t.Context(), nil) {
		must(w.t, err)
		s.tools[tool.Name] = tool
	}
	return s
}

// end closes the server's input, and waits for it to exit.
func (s *mcpSession) end() *result {
	_ = s.input.Close()
	_ = s.server.Wait() // the exit status is in the result
	return &result{s.t, s.server.Args[1:], "", s.stderr.String(), s.server.ProcessState.ExitCode()}
}

func (s *mcpSession) names() []string { return slices.Sorted(maps.Keys(s.tools)) }

// call returns a tool's answer as a command's: the JSON, and an error's exit code.
func (s *mcpSession) call(name string, in arguments) *result {
	s.t.Helper()
	return s.read(name, s.callRaw(&sdk.CallToolParams{Name: name, Arguments: in}))
}

func (s *mcpSession) callRaw(params *sdk.CallToolParams) *sdk.CallToolResult {
	s.t.Helper()
	answer, err := s.client.CallTool(s.t.Context(), params)
	must(s.t, err)
	return answer
}

// begin makes a call whose answer the test does not expect to see.
func (s *mcpSession) begin(ctx context.Context, name string, in arguments) {
	go s.client.CallTool(ctx, &sdk.CallToolParams{Name: name, Arguments: in}) //nolint:errcheck // it is cut off
}

// read holds every answer to the output schema, and to one JSON in both places.
func (s *mcpSession) read(name string, answer *sdk.CallToolResult) *result {
	s.t.Helper()
	r := &result{t: s.t, args: []string{"mcp", name}, stdout: answer.Content[0].(*sdk.TextContent).Text}
	s.heard.WriteString(r.stdout)
	var text map[string]any
	if err := json.Unmarshal([]byte(r.stdout), &text); err != nil || !reflect.DeepEqual(text, answer.StructuredContent) {
		r.fatalf("the structure is %v", answer.StructuredContent)
	}
	if tool := s.tools[name]; tool != nil {
		resolved, err := schemaOf(tool.OutputSchema).Resolve(nil)
		must(s.t, err)
		must(s.t, resolved.Validate(text))
	}
	if answer.IsError {
		r.exit = int(text["exitCode"].(float64))
	} else {
		s.called[name] = true
	}
	return r
}

func schemaOf(listed any) (schema *jsonschema.Schema) {
	wire, _ := json.Marshal(listed) // it came as JSON
	_ = json.Unmarshal(wire, &schema)
	return schema
}
