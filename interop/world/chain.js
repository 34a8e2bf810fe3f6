// Anvil as Base, with the sandbox's token at USDC's address.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { createWalletClient, erc20Abi, http, parseEther, parseEventLogs, publicActions, testActions } from "viem";
import { generatePrivateKey, privateKeyToAccount } from "viem/accounts";
import { base } from "viem/chains";
import { stopAtExit } from "./lifetime.js";

/** @import { Socket } from "node:net" */
/** @import { Address, Hash, Hex, WriteContractParameters } from "viem" */
/** @typedef {Awaited<ReturnType<typeof startChain>>} Chain */

export const NETWORK = "eip155:8453";
export const USDC = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";

const token = JSON.parse(readFileSync(new URL("../../internal/sandbox/token/Token.json", import.meta.url), "utf8"));
// viem ships this but leaves it out of its exports.
const { multicall3Bytecode } = await import(new URL("constants/contracts.js", import.meta.resolve("viem")).href);

/** Makes an account that nothing has touched. */
export function newAccount() {
  return privateKeyToAccount(generatePrivateKey());
}

/** Starts the chain. Amounts are bigints in millionths of a USDC. */
export async function startChain() {
  const url = await startAnvil();
  const client = createWalletClient({ account: newAccount(), chain: base, transport: http(url), pollingInterval: 50 })
    .extend(publicActions)
    .extend(testActions({ mode: "anvil" }));

  await client.setBalance({ address: client.account.address, value: parseEther("1000") });
  await client.setCode({ address: USDC, bytecode: token.deployedBytecode });
  // The facilitator names the cause of a refusal through Multicall3. Running its creation code returns its runtime code.
  const multicall = await client.call({ data: multicall3Bytecode });
  await client.setCode({ address: base.contracts.multicall3.address, bytecode: /** @type {Hex} */ (multicall.data) });

  /** @type {Promise<unknown>} */
  let lastWrite = Promise.resolve();
  /**
   * Sends transactions one at a time, or their account nonces would collide.
   * @param {Omit<WriteContractParameters, "account" | "chain">} call
   */
  function write(call) {
    const sent = lastWrite.then(() => client.writeContract(/** @type {WriteContractParameters} */ (call)));
    lastWrite = sent.catch(() => {});
    return sent;
  }

  return {
    url,
    client,
    write,

    /** @param {Address} to @param {bigint} amount */
    async mint(to, amount) {
      const hash = await write({ address: USDC, abi: token.abi, functionName: "mint", args: [to, amount] });
      assert.equal((await client.waitForTransactionReceipt({ hash })).status, "success");
    },

    /** @param {{address: Address}[]} holders */
    balances(...holders) {
      return Promise.all(
        holders.map(({ address }) =>
          client.readContract({ address: USDC, abi: erc20Abi, functionName: "balanceOf", args: [address] }),
        ),
      );
    },

    /**
     * Lists what one transaction moved, as `{from, to, value}`.
     * @param {Hash} hash
     */
    async transfersIn(hash) {
      const { logs } = await client.getTransactionReceipt({ hash });
      return parseEventLogs({ abi: erc20Abi, eventName: "Transfer", logs }).map((log) => log.args);
    },
  };
}

/**
 * Starts the platform binary, because killing the package's Node wrapper would leave anvil running.
 * @returns {Promise<string>} its JSON-RPC URL
 */
function startAnvil() {
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  const binary = fileURLToPath(import.meta.resolve(`@foundry-rs/anvil-${process.platform}-${arch}/bin/anvil`));
  const flags = `--host 127.0.0.1 --port 0 --chain-id ${base.id} --block-time 2 --mixed-mining`.split(" ");
  const anvil = stopAtExit(spawn(binary, flags, { stdio: ["ignore", "pipe", "inherit"] }));

  return new Promise((resolve, reject) => {
    let output = "";
    anvil.on("error", reject).on("exit", () => reject(new Error(`anvil stopped before it listened:\n${output}`)));
    anvil.stdout.on("data", function findAddress(chunk) {
      output += chunk;
      const address = output.match(/Listening on (\S+)\s/)?.[1];
      if (!address) return;
      // The stream keeps flowing, so anvil never blocks on its log.
      /** @type {Socket} */ (anvil.stdout).off("data", findAddress).unref();
      anvil.unref();
      resolve(`http://${address}`);
    });
  });
}
