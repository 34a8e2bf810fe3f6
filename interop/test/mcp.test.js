import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { chain, FUNDS, newSeller, newWallet, PRICE } from "../world/index.js";

describe("vapi mcp", { concurrency: 2 }, () => {
  test("reports the address, and the balance and receipt of a payment made at the CLI", async (t) => {
    const [vapi, seller] = await Promise.all([newWallet(), newSeller()]);
    const mcp = await vapi.mcp(t);
    const { receipt } = await vapi.json("pay", `${seller.url}/weather`);

    assert.equal((await mcp.call("wallet.address")).address, vapi.address);
    assert.equal((await mcp.call("wallet.balance")).balances[0].usdcAtomic, String(FUNDS - PRICE));
    const { receipts } = await mcp.call("receipts.list");
    assert.deepEqual(
      receipts.map(({ id, outcome }) => [id, outcome]),
      [[receipt, "paid"]],
    );
  });

  test("keeps an agent off loopback until a person allows it", async (t) => {
    const [vapi, seller] = await Promise.all([newWallet(), newSeller()]);
    const mcp = await vapi.mcp(t);
    const failure = await mcp.fails("call.pay", { url: `${seller.url}/weather` });

    assert.match(JSON.stringify(failure), /allowPrivateNetwork/);
    assert.deepEqual(seller.requests, []);
    assert.deepEqual(await chain.balances(vapi, seller), [FUNDS, 0n]);
  });
});
