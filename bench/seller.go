//go:build linux

package main

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"

	"github.com/vapi/vapi/chain"
)

const (
	goods = `{"sold":"goods"}`
	payee = "0x1111111111111111111111111111111111111111"
)

// A seller takes any payment header at once. It shares the processor with what
// is being timed, so it reads no more of HTTP than a GET needs.
type seller struct {
	net.Listener
	challenge, sale []byte
	orders, sold    atomic.Int64
}

func startSeller(network chain.Network) (*seller, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &seller{Listener: listener}
	s.challenge = response("402 Payment Required", "Payment-Required", fmt.Sprintf(`{"x402Version":2,`+
		`"resource":{"url":"http://%s/","description":"Goods","mimeType":"application/json"},`+
		`"accepts":[{"scheme":"exact","network":%q,"amount":"1","asset":%q,"payTo":%q,"maxTimeoutSeconds":60,"extra":{"name":%q,"version":%q}}]}`,
		s.Addr(), network.CAIP2(), network.USDC, payee, network.DomainName, network.DomainVersion), "{}")
	s.sale = response("200 OK", "Payment-Response",
		fmt.Sprintf(`{"success":true,"transaction":%q,"network":%q}`, chain.Hash{31: 1}, network.CAIP2()), goods)
	go func() {
		for {
			conn, err := s.Accept()
			if err != nil {
				return
			}
			go s.serve(conn)
		}
	}()
	return s, nil
}

func response(status, header, value, body string) []byte {
	return fmt.Appendf(nil, "HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n%s: %s\r\n\r\n%s",
		status, len(body), header, base64.StdEncoding.EncodeToString([]byte(value)), body)
}

func (s *seller) serve(conn net.Conn) {
	defer conn.Close()
	paid := false
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if name, _, _ := bytes.Cut(lines.Bytes(), []byte(":")); len(name) > 0 {
			paid = paid || bytes.EqualFold(name, []byte("Payment-Signature"))
			continue
		}
		answer := s.challenge
		if paid {
			answer, paid = s.sale, false
			s.sold.Add(1)
		}
		if _, err := conn.Write(answer); err != nil {
			return
		}
	}
}

// order returns a URL that has not been asked for, which must then be paid for once.
func (s *seller) order() string {
	return "http://" + s.Addr().String() + "/" + strconv.FormatInt(s.orders.Add(1), 10)
}

func (s *seller) check() error {
	if orders, sold := s.orders.Load(), s.sold.Load(); orders != sold {
		return fmt.Errorf("%d purchases brought the seller %d payments", orders, sold)
	}
	return nil
}
