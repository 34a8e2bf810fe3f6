import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { chain, FUNDS, NETWORK, newSeller, newWallet, PRICE, WEATHER } from "../world/index.js";

describe("the CLI", { concurrency: 2 }, () => {
  test("writes the body to stdout and the payment to stderr", async () => {
    const [vapi, seller] = await Promise.all([newWallet(), newSeller()]);
    const { exitCode, stdout, stderr } = await vapi.run("pay", `${seller.url}/weather`);

    assert.deepEqual([exitCode, stdout], [0, JSON.stringify(WEATHER)], stderr);
    assert.match(stderr, /0\.0025/);
    assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - PRICE, PRICE]);
  });

  test("reads the balance from the chain", async () => {
    const vapi = await newWallet({ funds: 1_234_567n });
    const { balances } = await vapi.json("balance");

    assert.deepEqual(
      balances.map(({ network, usdcAtomic }) => [network, usdcAtomic]),
      [[NETWORK, "1234567"]],
    );
  });

  for (const version of [1, 2]) {
    test(`--resume finds the transaction of a response that a v${version} seller lost`, async () => {
      const [vapi, seller] = await Promise.all([newWallet(), newSeller({ version })]);
      seller.losesResponses = true;
      const lost = await vapi.fails("pay", `${seller.url}/weather`);
      assert.deepEqual([lost.code, lost.exitCode], ["settlement_unknown", 3], lost.error);
      assert.equal(lost.next, `vapi pay --resume ${lost.receipt}`);

      const requests = seller.requests.length;
      const { state, transaction } = await vapi.json("pay", "--resume", lost.receipt);

      assert.equal(state, "settled");
      assert.deepEqual(await chain.transfersIn(transaction), [
        { from: vapi.address, to: seller.address, value: PRICE },
      ]);
      assert.equal(seller.requests.length, requests);
      assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - PRICE, PRICE]);
    });
  }
});
