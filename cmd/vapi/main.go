// Vapi is a wallet that pays x402 APIs under limits that hold.
package main

import (
	"os"

	"github.com/vapi/vapi/cmd"
)

func main() { os.Exit(cmd.Main(os.Args[1:])) }
