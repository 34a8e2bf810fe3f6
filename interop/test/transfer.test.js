import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { chain, FUNDS, facilitator, newWallet } from "../world/index.js";

async function walletWith(...names) {
  const vapi = await newWallet();
  await vapi.json("config", "set", "facilitatorUrl", facilitator.url);
  const others = [];
  for (const name of names) others.push(await vapi.json("accounts", "add", name, "--no-link"));
  return [vapi, ...others];
}

describe("the reference facilitator", { concurrency: 2 }, () => {
  test("settles a transfer", async () => {
    const [vapi, scout] = await walletWith("scout");
    const { status, txHash } = await vapi.json("send", "0.05", "--to", "scout");

    assert.equal(status, "sent");
    assert.deepEqual(await chain.transfersIn(txHash), [{ from: vapi.address, to: scout.address, value: 50_000n }]);
  });

  test("settles the legs of a distribution", async () => {
    const [vapi, ...others] = await walletWith("a", "b", "c");
    await vapi.json("accounts", "distribute", "0.10");

    assert.deepEqual(await chain.balances(vapi, ...others), [FUNDS - 100_000n, 40_000n, 30_000n, 30_000n]);
  });

  test("settles a transfer made over MCP, once", async (t) => {
    const [vapi, scout] = await walletWith("scout");
    const mcp = await vapi.mcp(t);
    const input = { from: "main", to: "scout", amountUsd: 0.05, requestId: "once" };
    const [first, second] = [await mcp.call("accounts.send", input), await mcp.call("accounts.send", input)];

    assert.deepEqual([first.replayed, second.replayed, second.txHash], [false, true, first.txHash]);
    assert.deepEqual(await chain.balances(vapi, scout), [FUNDS - 50_000n, 50_000n]);
  });
});
