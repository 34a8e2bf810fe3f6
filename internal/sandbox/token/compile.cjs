// Compiles Token.sol into Token.json: its ABI and runtime code.
const fs = require("node:fs");
const solc = require("solc");

/**
 * Reads a Solidity import from node_modules.
 * @param {string} path
 * @returns {{contents: string}}
 */
function readImport(path) {
  return { contents: fs.readFileSync(require.resolve(path), "utf8") };
}

const input = {
  language: "Solidity",
  sources: { "Token.sol": { content: fs.readFileSync("Token.sol", "utf8") } },
  settings: {
    evmVersion: "cancun",
    optimizer: { enabled: true, runs: 200 },
    // Without the source hash, a changed comment leaves the artifact as it is.
    metadata: { appendCBOR: false },
    outputSelection: { "Token.sol": { Token: ["abi", "evm.deployedBytecode.object"] } },
  },
};

const output = JSON.parse(solc.compile(JSON.stringify(input), { import: readImport }));
for (const problem of output.errors ?? []) {
  console.error(problem.formattedMessage);
  if (problem.severity === "error") process.exit(1);
}

const { abi, evm } = output.contracts["Token.sol"].Token;
const artifact = { compiler: solc.version(), abi, deployedBytecode: `0x${evm.deployedBytecode.object}` };
fs.writeFileSync("Token.json", `${JSON.stringify(artifact, null, 2)}\n`);
