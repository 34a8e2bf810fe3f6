// One set of purchases, made from the CLI and again through MCP.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { parseBuilderCodeSuffixFromCalldata } from "@x402/extensions/builder-code";
import { extractPaymentIdentifier } from "@x402/extensions/payment-identifier";
import { BUILDER_CODES, chain, FUNDS, NETWORK, newSeller, newWallet, PRICE, USDC, WEATHER } from "../world/index.js";

// Each returns `pay`, which expects a result, and `refused`, which expects an error. Both take call.pay's input.
const surfaces = {
  "vapi pay": async (_, vapi) => {
    const args = ({ url, method, body, maxPriceUsd }) => [
      ...["pay", url],
      ...(method ? ["-X", method] : []),
      ...(body ? ["-d", JSON.stringify(body)] : []),
      ...(maxPriceUsd ? ["--max", maxPriceUsd] : []),
    ];
    return { pay: (input) => vapi.json(...args(input)), refused: (input) => vapi.fails(...args(input)) };
  },
  "call.pay": async (t, vapi) => {
    await vapi.json("config", "set", "allowPrivateNetwork", "true");
    const mcp = await vapi.mcp(t);
    return { pay: (input) => mcp.call("call.pay", input), refused: (input) => mcp.fails("call.pay", input) };
  },
};

function signatures(seller) {
  return new Set(seller.payments.map(({ payload }) => payload.signature)).size;
}

for (const [surface, connect] of Object.entries(surfaces)) {
  async function setUp(t, { funds, ...sellerOptions } = {}) {
    const [vapi, seller] = await Promise.all([newWallet({ funds }), newSeller(sellerOptions)]);
    return { vapi, seller, ...(await connect(t, vapi)) };
  }

  describe(surface, { concurrency: 2 }, () => {
    for (const version of [1, 2]) {
      test(`buys a GET from a v${version} seller`, async (t) => {
        const { vapi, seller, pay } = await setUp(t, { version });
        const { status, body, payment } = await pay({ url: `${seller.url}/weather` });

        assert.deepEqual([status, body], [200, WEATHER]);
        assert.deepEqual(seller.requests, ["GET /weather", "GET /weather"]);
        assert.equal(seller.payments[0].x402Version, version);
        assert.deepEqual(
          [payment.network, payment.asset, payment.payTo, payment.amountAtomic, payment.amountUsd],
          [NETWORK, USDC, seller.address, "2500", "0.0025"],
        );
        assert.deepEqual(await chain.transfersIn(payment.settlement.transaction), [
          { from: vapi.address, to: seller.address, value: PRICE },
        ]);
        assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - PRICE, PRICE]);
      });

      test(`buys a POST from a v${version} seller`, async (t) => {
        const { vapi, seller, pay } = await setUp(t, { version });
        const sent = { text: 'Grüße, "世界" <&>', count: 3 };
        const { body } = await pay({ url: `${seller.url}/echo`, method: "POST", body: sent });

        assert.deepEqual(body, { received: sent });
        assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - PRICE, PRICE]);
      });

      test(`names the address to fund, and then pays a v${version} seller with the same signature`, async (t) => {
        const { vapi, seller, pay, refused } = await setUp(t, { version, funds: 0n });
        const request = { url: `${seller.url}/weather` };
        const { error, code } = await refused(request);
        assert.equal(code, "payment_rejected", error);
        assert.match(error, new RegExp(`balance .* too low.*${vapi.address}`));
        assert.deepEqual(await chain.balances(vapi, seller), [0n, 0n]);

        await chain.mint(vapi.address, FUNDS);
        assert.deepEqual((await pay(request)).body, WEATHER);
        assert.equal(signatures(seller), 1);
        assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - PRICE, PRICE]);
      });

      test(`pays once when a v${version} seller loses the response and the caller repeats`, async (t) => {
        const { vapi, seller, refused } = await setUp(t, { version });
        const request = { url: `${seller.url}/weather` };
        seller.losesResponses = true;
        const lost = await refused(request);
        assert.equal(lost.code, "settlement_unknown", lost.error);

        // The reference sellers never serve one payment twice.
        seller.losesResponses = false;
        const repeat = await refused(request);
        assert.deepEqual([repeat.code, repeat.receipt], ["paid_not_delivered", lost.receipt], repeat.error);
        assert.equal(signatures(seller), 1);
        assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - PRICE, PRICE]);
      });
    }

    test("signs in for free", async (t) => {
      const { vapi, seller, pay } = await setUp(t);
      const { body, outcome, payment } = await pay({ url: `${seller.url}/profile` });

      assert.deepEqual([body, outcome, payment], [WEATHER, "signed_in", null]);
      assert.deepEqual(seller.signedIn, [vapi.address]);
      assert.deepEqual(await chain.balances(vapi, seller), [FUNDS, 0n]);
    });

    test("pays once, then signs in", async (t) => {
      const { vapi, seller, pay } = await setUp(t);
      const first = await pay({ url: `${seller.url}/archive` });
      const second = await pay({ url: `${seller.url}/archive` });

      assert.deepEqual([first.body, first.payment.amountAtomic], [WEATHER, "2500"]);
      assert.deepEqual([second.body, second.outcome, second.payment], [WEATHER, "signed_in", null]);
      assert.deepEqual(seller.signedIn, [vapi.address]);
      assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - PRICE, PRICE]);
    });

    test("gives each purchase its own payment identifier", async (t) => {
      const { vapi, seller, pay } = await setUp(t);
      await pay({ url: `${seller.url}/order` });
      await pay({ url: `${seller.url}/order` });

      const [first, second] = seller.payments.map((payment) => extractPaymentIdentifier(payment));
      assert.ok(first && second && first !== second, `identifiers: ${first}, ${second}`);
      assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - 2n * PRICE, 2n * PRICE]);
    });

    test("puts its builder code on the chain beside the seller's", async (t) => {
      const { vapi, seller, pay } = await setUp(t);
      const { payment } = await pay({ url: `${seller.url}/credited` });

      const { input } = await chain.client.getTransaction({ hash: payment.settlement.transaction });
      assert.deepEqual(parseBuilderCodeSuffixFromCalldata(input), {
        a: BUILDER_CODES.app,
        s: ["vapi", BUILDER_CODES.service],
      });
      assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - PRICE, PRICE]);
    });

    test("signs nothing for a price over the per-call cap", async (t) => {
      const { vapi, seller, refused } = await setUp(t, { price: 100_001n });
      const { error, next } = await refused({ url: `${seller.url}/weather` });

      assert.match(next, /vapi accounts caps main --per-call/, error);
      assert.deepEqual(seller.payments, []);
      assert.deepEqual(await chain.balances(vapi, seller), [FUNDS, 0n]);
    });

    test("signs nothing for a price over the caller's maximum", async (t) => {
      const { vapi, seller, refused } = await setUp(t);
      const { error, code } = await refused({ url: `${seller.url}/weather`, maxPriceUsd: "0.002499" });

      assert.equal(code, "max_price_exceeded", error);
      assert.deepEqual(seller.payments, []);
      assert.deepEqual(await chain.balances(vapi, seller), [FUNDS, 0n]);
    });

    test("stops at the per-day cap when calls race for it", async (t) => {
      const { vapi, seller, pay, refused } = await setUp(t);
      await vapi.json("accounts", "caps", "main", "--per-call", "0.0025", "--per-day", "0.005");
      const request = (n) => ({ url: `${seller.url}/weather?n=${n}` });
      await Promise.allSettled([1, 2, 3, 4].map((n) => pay(request(n))));
      const { error, next } = await refused(request(5));

      assert.match(next, /vapi accounts caps main --per-day/, error);
      assert.equal(seller.payments.length, 2);
      assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - 2n * PRICE, 2n * PRICE]);
    });
  });
}
