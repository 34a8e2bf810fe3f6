// Tours of the MCP tools for transfers and for linking to an owner.
import assert from "node:assert/strict";
import { chain, FUNDS, facilitator, listen } from "./world/index.js";

/** @import { Tour } from "./mcp-tools.js" */

/** @param {Tour} tour */
export async function sending({ vapi, call }) {
  await vapi.json("config", "set", "facilitatorUrl", facilitator.url);
  const scout = await vapi.json("accounts", "add", "scout", "--no-link");

  assert.equal((await call("accounts.send", { from: "main", to: "scout", amountUsd: 0.05 })).status, "sent");
  assert.deepEqual(await chain.balances(vapi, scout), [FUNDS - 50_000n, 50_000n]);
}

/** @param {Tour} tour */
export async function linking({ call }) {
  assert.deepEqual((await call("vapi.siblings")).siblings, []);
  assert.equal((await call("auth.link")).userCode, "WDJB-MJHT");
  const { linked, pending } = await call("auth.status");
  assert.deepEqual([linked, pending.userCode], [false, "WDJB-MJHT"]);
}

// A hosted service that gives out a code, which nobody approves.
linking.hostedUrl = await listen((req, res) => {
  /** @type {(status: number, body: object) => void} */
  const reply = (status, body) =>
    res.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  if (req.url?.startsWith("/api/auth/siwe-nonce")) reply(200, { nonce: "0123456789abcdef" });
  else if (req.url === "/oauth/device_authorization") {
    reply(200, { device_code: "device", user_code: "WDJB-MJHT", verification_uri: `http://${req.headers.host}/link` });
  } else reply(400, { error: "authorization_pending" });
});
