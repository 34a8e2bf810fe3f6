//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"
)

const (
	initialize = `{"jsonrpc":"2.0","id":"hello","method":"initialize","params":` +
		`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}` + "\n"
	listTools = `{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n" +
		`{"jsonrpc":"2.0","id":"list","method":"tools/list"}` + "\n"
	toolCall = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"%s","arguments":%s}}` + "\n"
)

// A client drives an MCP server on stdio. It parses no JSON, to leave the
// processor to the server.
type client struct {
	server  *exec.Cmd
	in      io.WriteCloser
	answers *bufio.Scanner
	sent    int

	// tools is the answer to tools/list, which came startUp milliseconds after the spawn.
	tools   []byte
	startUp float64
}

func connect(server *exec.Cmd) (*client, error) {
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	start := time.Now()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return nil, err
	}
	c := &client{server: server, in: in, answers: bufio.NewScanner(out)}
	c.answers.Buffer(make([]byte, 64<<10), 16<<20)
	for _, request := range []string{initialize, listTools} {
		_, _ = io.WriteString(in, request) // a server that has gone gives no answer
		answer, err := c.receive()
		if err != nil {
			c.close()
			return nil, err
		}
		c.tools = bytes.Clone(answer)
	}
	c.startUp = since(start)
	return c, nil
}

func (c *client) send(tool, arguments string) {
	c.sent++
	fmt.Fprintf(c.in, toolCall, c.sent, tool, arguments)
}

// receive returns the next answer, which is good until the one after.
func (c *client) receive() ([]byte, error) {
	if !c.answers.Scan() {
		return nil, fmt.Errorf("%s stopped answering", c.server)
	}
	return c.answers.Bytes(), failureIn(c.answers.Bytes())
}

func failureIn(answer []byte) error {
	if bytes.Contains(answer, []byte(`"isError":true`)) || !bytes.Contains(answer, []byte(`"result":`)) {
		return fmt.Errorf("a call failed: %.400s", answer)
	}
	return nil
}

// call returns how many milliseconds a tool took to answer.
func (c *client) call(tool, arguments string) (float64, error) {
	start := time.Now()
	c.send(tool, arguments)
	_, err := c.receive()
	return since(start), err
}

func (c *client) close() {
	_ = c.in.Close()
	defer time.AfterFunc(time.Second, func() { _ = c.server.Process.Kill() }).Stop()
	_ = c.server.Wait()
}
