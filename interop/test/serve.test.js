import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import OpenAI from "openai";
import { newGateway, newModelSeller, WORDS } from "../serve-world.js";
import { chain, connectMcp, FUNDS, newSeller, PRICE, WEATHER } from "../world/index.js";

const question = { model: "any", messages: [{ role: "user", content: "Is it paid?" }] };

describe("vapi serve", { concurrency: 2 }, () => {
  test("the TypeScript MCP client pays within its token's scope, until that is revoked", async (t) => {
    const [{ vapi, token, mcpUrl }, seller] = await Promise.all([
      newGateway(t, "--toolsets", "call,receipts", "--per-day", "0.004"),
      newSeller(),
    ]);
    const transport = (headers) => new StreamableHTTPClientTransport(new URL(mcpUrl), { requestInit: { headers } });
    await assert.rejects(connectMcp(t, transport({})), /invalid_token/);
    const mcp = await connectMcp(t, transport({ Authorization: `Bearer ${token}`, "X-Call-Id": "call-1" }));
    assert.deepEqual([...new Set(mcp.tools.map(({ name }) => name.split(".")[0]))], ["call", "receipts"]);

    const url = `${seller.url}/weather`;
    const { body, receipt } = await mcp.call("call.pay", { url });
    assert.deepEqual(body, WEATHER);
    const [listed] = (await mcp.call("receipts.list")).receipts;
    assert.deepEqual([listed.id, listed.token, listed.callId], [receipt, "agent", "call-1"]);
    assert.equal((await mcp.fails("call.pay", { url })).code, "budget_exceeded");
    assert.equal((await mcp.fails("wallet.balance")).needs, "toolset wallet");

    await vapi.json("tokens", "revoke", "agent");
    await assert.rejects(mcp.client.listTools(), /revoked/);
    assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - PRICE, PRICE]);
  });

  test("the OpenAI SDK streams, pays for each answer, and does not retry past its budget", async (t) => {
    const [{ vapi, token, payUrl }, seller] = await Promise.all([
      newGateway(t, "--per-day", "0.0075"),
      newModelSeller(),
    ]);
    const { completions } = new OpenAI({ baseURL: payUrl + seller.url, apiKey: token }).chat;

    for (let round = 0; round < 2; round++) {
      const { data, response } = await completions.create({ ...question, stream: true }).withResponse();
      const words = [];
      for await (const chunk of data) words.push(chunk.choices[0].delta.content);
      assert.deepEqual(words, WORDS);
      assert.equal(response.headers.get("x-vapi-amount-usd"), "0.0025");
    }
    assert.equal((await completions.create(question)).choices[0].message.content, WORDS.join(""));

    const before = seller.headers.length;
    await assert.rejects(completions.create(question), { status: 402, message: /past its budget/ });
    assert.equal(seller.headers.length, before + 1);
    assert.ok(seller.headers.every((headers) => !headers.authorization && !JSON.stringify(headers).includes(token)));
    assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - 3n * PRICE, 3n * PRICE]);
  });

  test("the OpenAI SDK's own retries of a lost answer pay once", async (t) => {
    const [{ vapi, token, payUrl }, seller] = await Promise.all([newGateway(t), newModelSeller()]);
    const client = new OpenAI({
      baseURL: payUrl + seller.url,
      apiKey: "the-sellers-key",
      defaultHeaders: { "X-Vapi-Token": token },
    });
    seller.toLose = 1;

    await assert.rejects(client.chat.completions.create(question), (error) => {
      assert.equal(error.headers.get("x-vapi-error"), "paid_not_delivered");
      return true;
    });
    const signatures = seller.headers.flatMap((headers) => headers["payment-signature"] ?? []);
    assert.deepEqual(signatures, [signatures[0], signatures[0]]);
    assert.ok(seller.headers.every(({ authorization }) => authorization === "Bearer the-sellers-key"));
    assert.deepEqual(await chain.balances(vapi, seller), [FUNDS - PRICE, PRICE]);
  });
});
