package chain

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ethereum/go-ethereum/common"
)

// A Network is an EVM chain and its USDC token.
type Network struct {
	// Name is what flags and settings call it, and its x402 v1 name if it has one.
	Name    string  `json:"name"`
	Title   string  `json:"title"`
	ChainID uint64  `json:"chainId"`
	USDC    Address `json:"usdc"`
	// DomainName and DomainVersion are those of the token's EIP-712 domain.
	DomainName    string `json:"eip712Name"`
	DomainVersion string `json:"eip712Version"`
	// RPCURL may be empty. It often holds an API key, so it is never shown.
	RPCURL   string `json:"-"`
	Explorer string `json:"explorer,omitempty"`
	Testnet  bool   `json:"testnet,omitempty"`
}

// CAIP2 returns the network's id in x402 v2, such as "eip155:8453".
func (n Network) CAIP2() string { return "eip155:" + strconv.FormatUint(n.ChainID, 10) }

// TxURL returns a transaction's page in the explorer, or "" if there is none.
func (n Network) TxURL(tx Hash) string {
	if n.Explorer == "" || tx == (Hash{}) {
		return ""
	}
	return strings.TrimRight(n.Explorer, "/") + "/tx/" + tx.Hex()
}

// Networks is a list of networks in order of preference.
type Networks []Network

// Find returns the network with this name or CAIP-2 id, in any case.
func (ns Networks) Find(nameOrCAIP2 string) (Network, bool) {
	wanted := strings.ToLower(strings.TrimSpace(nameOrCAIP2))
	isID := strings.Contains(wanted, ":")
	for _, n := range ns {
		if n.Name == wanted || (isID && n.CAIP2() == wanted) {
			return n, true
		}
	}
	return Network{}, false
}

// Names returns the name of each network.
func (ns Networks) Names() []string {
	names := make([]string, len(ns))
	for i, n := range ns {
		names[i] = n.Name
	}
	return names
}

// Known returns every built-in network, Base first. Each has native USDC with EIP-3009.
func Known() Networks { return slices.Clone(known()) }

// The public endpoints and explorers are those in the chain list of viem 2.58.
var known = sync.OnceValue(func() Networks {
	return Networks{
		mainnet("base", "Base", 8453, "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", "USD Coin",
			"https://mainnet.base.org", "https://basescan.org"),
		mainnet("arbitrum", "Arbitrum One", 42161, "0xaf88d065e77c8cC2239327C5EDb3A432268e5831", "USD Coin",
			"https://arb1.arbitrum.io/rpc", "https://arbiscan.io"),
		mainnet("arc", "Arc", 5042, "0x3600000000000000000000000000000000000000", "USDC",
			"https://rpc.mainnet.arc.io", "https://explorer.arc.io"),
		mainnet("avalanche", "Avalanche", 43114, "0xB97EF9Ef8734C71904D8002F8b6Bc66Dd9c48a6E", "USD Coin",
			"https://api.avax.network/ext/bc/C/rpc", "https://snowtrace.io"),
		mainnet("celo", "Celo", 42220, "0xcebA9300f2b948710d2653dD7B07f33A8B32118C", "USDC",
			"https://forno.celo.org", "https://celoscan.io"),
		mainnet("ethereum", "Ethereum", 1, "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48", "USD Coin",
			"https://ethereum.reth.rs/rpc", "https://etherscan.io"),
		mainnet("monad", "Monad", 143, "0x754704Bc059F8C67012fEd69BC8A327a5aafb603", "USDC",
			"https://rpc.monad.xyz", "https://monadscan.com"),
		mainnet("peaq", "peaq", 3338, "0xbbA60da06c2c5424f03f7434542280FCAd453d10", "USDC",
			"https://quicknode1.peaq.xyz", "https://peaq.subscan.io"),
		mainnet("polygon", "Polygon", 137, "0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359", "USD Coin",
			"https://polygon.drpc.org", "https://polygonscan.com"),
		mainnet("sei", "Sei", 1329, "0xe15fC38F6D8c56aF07bbCBe3BAf5708A2Bf42392", "USDC",
			"https://evm-rpc.sei-apis.com", "https://seiscan.io"),

		testnet("base-sepolia", "Base Sepolia", 84532, "0x036CbD53842c5426634e7929541eC2318f3dCF7e", "USDC",
			"https://sepolia.base.org", "https://sepolia.basescan.org"),
		testnet("arbitrum-sepolia", "Arbitrum Sepolia", 421614, "0x75faf114eafb1BDbe2F0316DF893fd58CE46AA4d", "USD Coin",
			"https://sepolia-rollup.arbitrum.io/rpc", "https://sepolia.arbiscan.io"),
		testnet("arc-testnet", "Arc Testnet", 5042002, "0x3600000000000000000000000000000000000000", "USDC",
			"https://rpc.testnet.arc.io", "https://explorer.testnet.arc.io"),
		testnet("avalanche-fuji", "Avalanche Fuji", 43113, "0x5425890298aed601595a70AB815c96711a31Bc65", "USD Coin",
			"https://api.avax-test.network/ext/bc/C/rpc", "https://testnet.snowtrace.io"),
		testnet("celo-sepolia", "Celo Sepolia", 11142220, "0x01C5C0122039549AD1493B8220cABEdD739BC44E", "USDC",
			"https://forno.celo-sepolia.celo-testnet.org", "https://celo-sepolia.blockscout.com"),
		testnet("monad-testnet", "Monad Testnet", 10143, "0x534b2f3A21130d7a60830c2Df862319e593943A3", "USDC",
			"https://testnet-rpc.monad.xyz", "https://testnet.monadexplorer.com"),
		testnet("polygon-amoy", "Polygon Amoy", 80002, "0x41E94Eb019C0762f9Bfcf9Fb1E58725BfB0e7582", "USDC",
			"https://polygon-amoy.drpc.org", "https://amoy.polygonscan.com"),
		testnet("sei-testnet", "Sei Testnet", 1328, "0x4fCF1784B31630811181f670Aea7A7bEF803eaED", "USDC",
			"https://evm-rpc-testnet.sei-apis.com", "https://testnet.seiscan.io"),
	}
})

func mainnet(name, title string, chainID uint64, usdc, domainName, rpcURL, explorer string) Network {
	return Network{
		Name: name, Title: title, ChainID: chainID, USDC: Address(common.HexToAddress(usdc)),
		DomainName: domainName, DomainVersion: "2", RPCURL: rpcURL, Explorer: explorer,
	}
}

func testnet(name, title string, chainID uint64, usdc, domainName, rpcURL, explorer string) Network {
	n := mainnet(name, title, chainID, usdc, domainName, rpcURL, explorer)
	n.Testnet = true
	return n
}
