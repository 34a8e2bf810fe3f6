// Drives the built vapi binary, from the command line and through the reference MCP client.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { stopAtExit, tempDir } from "./lifetime.js";

/** @import { TestContext } from "node:test" */
/** @import { Transport } from "@modelcontextprotocol/sdk/shared/transport.js" */
/** @import { Address } from "viem" */

const COMMAND_TIMEOUT_MS = 120_000;

/** @type {Promise<string> | undefined} */
let built;

/** Returns VAPI_BIN, or else the path of a binary built once from this checkout. */
async function binary() {
  if (process.env.VAPI_BIN) return resolve(process.env.VAPI_BIN);
  built ??= build();
  return built;
}

async function build() {
  const path = join(tempDir(), "vapi");
  await promisify(execFile)("go", ["build", "-o", path, "./cmd/vapi"], { cwd: new URL("../..", import.meta.url) });
  return path;
}

/**
 * Runs `vapi init` in a throwaway home.
 * @param {{rpcUrl: string, hostedUrl: string}} endpoints
 */
export async function createVapi({ rpcUrl, hostedUrl }) {
  const command = await binary();
  const userHome = tempDir();
  // Nothing is inherited: no agent marker, proxy or keyring, and no path to the developer's own wallet.
  const env = {
    HOME: userHome,
    VAPI_HOME: join(userHome, ".vapi"),
    VAPI_VAULT_PASSWORD: "a password for tests",
    VAPI_REGISTRY_URL: hostedUrl,
    BASE_RPC_URL: rpcUrl,
  };

  /**
   * Starts a command and leaves it running.
   * @param {string[]} args
   */
  function start(...args) {
    return stopAtExit(spawn(command, args, { env, stdio: ["ignore", "pipe", "pipe"], timeout: COMMAND_TIMEOUT_MS }));
  }

  /**
   * Runs a command to its end, whatever its exit code.
   * @param {string[]} args
   */
  async function run(...args) {
    const child = start(...args);
    const [stdout, stderr, [exitCode]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "exit"),
    ]);
    return { exitCode, stdout, stderr };
  }

  /**
   * Runs a command with --json, expects it to succeed and returns its result.
   * @param {string[]} args
   */
  async function json(...args) {
    const { exitCode, stdout, stderr } = await run(...args, "--json");
    assert.equal(exitCode, 0, `vapi ${args.join(" ")} exited with ${exitCode}:\n${stdout}${stderr}`);
    return JSON.parse(stdout);
  }

  /**
   * Runs a command with --json, expects it to fail and returns its error.
   * @param {string[]} args
   */
  async function fails(...args) {
    const { exitCode, stdout, stderr } = await run(...args, "--json");
    assert.ok(exitCode > 0, `vapi ${args.join(" ")} exited with ${exitCode}:\n${stdout}${stderr}`);
    const failure = JSON.parse(stdout);
    assert.equal(failure.exitCode, exitCode);
    return failure;
  }

  /**
   * Connects to `vapi mcp` for the length of a test.
   * @param {TestContext} t
   * @param {string[]} flags
   */
  function mcp(t, ...flags) {
    return connectMcp(t, new StdioClientTransport({ command, args: ["mcp", ...flags], env }));
  }

  /** @type {{address: Address}} */
  const { address } = await json("init");
  await json("config", "set", "routerUrl", hostedUrl);
  return { address, env, start, run, json, fails, mcp };
}

/**
 * Connects the reference MCP client for the length of a test.
 * @param {TestContext} t
 * @param {Transport} transport
 */
export async function connectMcp(t, transport) {
  const client = new Client({ name: "vapi-interop", version: "1.0.0" });
  t.after(() => client.close());
  await client.connect(transport);
  // The client checks a result against its tool's outputSchema only once it has listed the tools.
  const { tools } = await client.listTools();

  return {
    client,
    tools,

    /**
     * Calls a tool, expects it to succeed and returns its structured result.
     * @param {string} name
     * @param {Record<string, unknown>} [input]
     */
    async call(name, input = {}) {
      const result = await client.callTool({ name, arguments: input });
      assert.ok(!result.isError, `${name} failed: ${JSON.stringify(result.content)}`);
      return result.structuredContent;
    },

    /**
     * Calls a tool, expects it to fail and returns its error.
     * @param {string} name
     * @param {Record<string, unknown>} [input]
     */
    async fails(name, input = {}) {
      const result = await client.callTool({ name, arguments: input });
      assert.ok(result.isError, `${name} succeeded: ${JSON.stringify(result.content)}`);
      return JSON.parse(/** @type {{text: string}[]} */ (result.content)[0].text);
    },
  };
}
