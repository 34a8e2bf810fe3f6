// A tour of the Router's tools, against a small hosted service that sells balance with the reference middleware.
import assert from "node:assert/strict";
import { HTTPFacilitatorClient } from "@x402/core/server";
import { ExactEvmScheme } from "@x402/evm/exact/server";
import { paymentMiddleware, x402ResourceServer } from "@x402/express";
import express from "express";
import { chain, FUNDS, facilitator, listen, NETWORK, newAccount } from "./world/index.js";

/** @import { Tour } from "./mcp-tools.js" */

/** Starts a service that links any wallet at once, and is also an OpenAI-compatible server. */
async function startService() {
  const app = express();
  const url = await listen(app);
  const { address } = newAccount();
  const key = { router_key: "sk-for-the-tour", router_base_url: url };
  const page = `${url}/link`;
  const replies = {
    "/api/auth/siwe-nonce": { nonce: "nonce123" },
    "/oauth/device_authorization": {
      device_code: "dc",
      user_code: "KQRT-MNPW",
      verification_uri: page,
      verification_uri_complete: page,
      expires_in: 60,
      auto_approved: true,
    },
    "/oauth/token": { access_token: "access-1", refresh_token: "refresh-1", owner_wallet: address, ...key },
    "/api/agents/self": { owner: address },
    "/api/agents/self/router": { compute: { allowanceUsd: 1, remainingTodayUsd: 0.1 + 0.2 }, balance: null },
    "/api/agents/self/router-balance-key": key,
    "/api/agents/self/stake": { owner: address, stake: "0", computeTodayUsd: 0 },
    "/api/router/top-up/1": { status: "accepted", usd: 1, owner: address },
    "/v1/models": { data: [{ id: "echo" }] },
    "/v1/chat/completions": { choices: [{ message: { content: "Hello." } }] },
  };

  const server = new x402ResourceServer(new HTTPFacilitatorClient({ url: facilitator.url }));
  const accepts = /** @type {const} */ ({ scheme: "exact", network: NETWORK, payTo: address, price: "$1" });
  const routes = { "POST /api/router/top-up/1": { accepts } };
  app.use(paymentMiddleware(routes, server.register(NETWORK, new ExactEvmScheme())));
  for (const [path, reply] of Object.entries(replies)) app.all(path, (_, res) => res.json(reply));
  return { url, address };
}

/** @param {Tour} tour */
export async function router({ vapi, call, fails }) {
  const service = await startService();
  await vapi.json("config", "set", "routerUrl", service.url);
  assert.deepEqual((await call("router.models")).models, ["echo"]);
  const messages = [{ role: "user", content: "Hi" }];
  assert.equal((await call("router.chat", { model: "echo", messages })).content, "Hello.");

  assert.equal((await fails("router.usage")).code, "not_linked");
  vapi.env.VAPI_REGISTRY_URL = service.url; // a link keeps to the service that it was made with
  const { owner } = await vapi.json("login", "--no-browser");
  await vapi.json("owner", "confirm", owner); // balance goes to the owner, so passing a cap needs this
  assert.equal((await call("router.usage")).compute.remainingTodayUsd, 0.3);

  await vapi.json("approve", (await fails("router.buy", { usd: 1 })).approval);
  const { transaction } = await call("router.buy", { usd: 1 });
  assert.deepEqual(await chain.transfersIn(transaction), [{ from: vapi.address, to: service.address, value: FUNDS }]);
}
