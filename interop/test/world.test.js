// The reference client buys here with no vapi involved. If these fail, the fault is in the world.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { registerExactEvmScheme } from "@x402/evm/exact/client";
import { createSIWxClientHook } from "@x402/extensions/sign-in-with-x";
import { wrapFetchWithPayment, x402Client, x402HTTPClient } from "@x402/fetch";
import { chain, FUNDS, newAccount, newSeller, PRICE, WEATHER } from "../world/index.js";

async function newBuyer(funds = FUNDS) {
  const signer = newAccount();
  await chain.mint(signer.address, funds);
  const client = new x402HTTPClient(registerExactEvmScheme(new x402Client(), { signer }));
  client.onPaymentRequired(createSIWxClientHook(signer));
  return { address: signer.address, fetch: wrapFetchWithPayment(fetch, client) };
}

function refusal(response) {
  assert.equal(response.status, 402);
  return JSON.parse(atob(response.headers.get("payment-required"))).error;
}

describe("the reference client", { concurrency: true }, () => {
  for (const version of [1, 2]) {
    test(`pays a v${version} seller`, async () => {
      const [buyer, seller] = await Promise.all([newBuyer(), newSeller({ version })]);
      assert.deepEqual(await (await buyer.fetch(`${seller.url}/weather`)).json(), WEATHER);
      assert.equal(seller.payments[0].x402Version, version);
      assert.deepEqual(await chain.balances(buyer, seller), [FUNDS - PRICE, PRICE]);
    });

    test(`is charged for a response that a v${version} seller loses`, async () => {
      const [buyer, seller] = await Promise.all([newBuyer(), newSeller({ version })]);
      seller.losesResponses = true;
      await assert.rejects(buyer.fetch(`${seller.url}/weather`), /fetch failed/);
      assert.deepEqual(await chain.balances(buyer, seller), [FUNDS - PRICE, PRICE]);
    });
  }

  test("pays once, then signs in", async () => {
    const [buyer, seller] = await Promise.all([newBuyer(), newSeller()]);
    for (const path of ["/archive", "/archive", "/profile"]) {
      assert.deepEqual(await (await buyer.fetch(seller.url + path)).json(), WEATHER);
    }
    assert.deepEqual(seller.signedIn, [buyer.address, buyer.address]);
    assert.deepEqual(await chain.balances(buyer, seller), [FUNDS - PRICE, PRICE]);
  });

  test("is refused without a required payment identifier", async () => {
    const [buyer, seller] = await Promise.all([newBuyer(), newSeller()]);
    assert.match(refusal(await buyer.fetch(`${seller.url}/order`)), /requires a payment identifier/);
  });

  test("is told when its balance is short", async () => {
    const [buyer, seller] = await Promise.all([newBuyer(PRICE - 1n), newSeller()]);
    assert.equal(refusal(await buyer.fetch(`${seller.url}/weather`)), "invalid_exact_evm_insufficient_balance");
  });
});
