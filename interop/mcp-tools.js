// Tours of the MCP tools for paying and for accounts. test/mcp-tools.test.js runs every function that a
// file named mcp-tools*.js exports, and fails if a listed tool was called by none.
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { chain, FUNDS, NETWORK, newSeller, PRICE, WEATHER } from "./world/index.js";

/** @import { newWallet } from "./world/index.js" */

/**
 * @typedef {object} Tour
 * @property {Awaited<ReturnType<typeof newWallet>>} vapi A funded wallet of the tour's own, which may reach loopback.
 * @property {(name: string, input?: Record<string, unknown>) => Promise<any>} call Expects the tool to succeed.
 * @property {(name: string, input?: Record<string, unknown>) => Promise<any>} fails Expects it to fail.
 */

/** @param {Tour} tour */
export async function paying({ vapi, call, fails }) {
  const seller = await newSeller();
  const url = `${seller.url}/weather`;
  const catalog = join(vapi.env.HOME, "catalog.json");
  await writeFile(catalog, JSON.stringify([{ id: "almanac", url, method: "GET", payTo: seller.address }]));
  await vapi.json("config", "set", "catalogFiles", catalog);

  const [{ ref: id }] = (await call("call.search", { query: "almanac" })).items;
  assert.equal((await call("call.inspect", { id })).quote.amountAtomic, String(PRICE));
  assert.equal((await fails("call.pay", { id, maxPriceUsd: 0.001 })).code, "max_price_exceeded");
  const { body, receipt } = await call("call.pay", { id });
  assert.deepEqual(body, WEATHER);

  const { state, transaction } = await call("receipts.get", { id: receipt });
  assert.equal(state, "settled");
  assert.deepEqual(await chain.transfersIn(transaction), [{ from: vapi.address, to: seller.address, value: PRICE }]);
  assert.equal((await call("receipts.list")).receipts[0].id, receipt);
  assert.equal((await call("receipts.stats")).outcomes.paid.count, 1);
  assert.equal((await call("wallet.balance")).balances[0].usdcAtomic, String(FUNDS - PRICE));
  assert.deepEqual((await call("support.report", { message: "It rains." })).report.receiptIds, [receipt]);

  seller.losesResponses = true;
  const lost = await fails("call.pay", { url });
  assert.equal(lost.code, "settlement_unknown");
  assert.equal((await fails("call.pay", { url })).receipt, lost.receipt);
  assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - 2n * PRICE, 2n * PRICE]);
}

/** @param {Tour} tour */
export async function accounts({ vapi, call, fails }) {
  assert.equal((await call("vapi.status")).accounts[0].usdc, "1.00");
  assert.equal((await call("wallet.accounts")).accounts[0].caip2, NETWORK);
  assert.ok((await call("wallet.fund", { amountUsd: 5 })).url.endsWith(`/fund/${vapi.address}?amount=5`));

  const scout = await call("accounts.add", { name: "scout", link: false, caps: { perDayUsd: 20 } });
  assert.equal(scout.next, "vapi accounts caps scout --per-day 20.00");
  await call("accounts.caps", { name: "scout", perDayUsd: 0.5 });
  assert.equal((await fails("accounts.caps", { name: "scout", perDayUsd: 0.6 })).code, "person_required");
  assert.equal((await call("vapi.accounts")).accounts[1].caps.perDayUsd, "0.50");

  await call("wallet.use", { name: "scout" });
  assert.equal((await call("wallet.address")).address, scout.address);
  assert.equal((await call("wallet.list")).default, "main");
}
