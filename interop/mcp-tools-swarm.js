// A tour of the MCP tools for a swarm's capital, whose transfers the reference facilitator carries.
import assert from "node:assert/strict";
import { chain, FUNDS, facilitator } from "./world/index.js";

/** @param {import("./mcp-tools.js").Tour} tour */
export async function capital({ vapi, call, fails }) {
  await vapi.json("config", "set", "facilitatorUrl", facilitator.url);
  const name = "crew";
  const setup = await call("swarm.setup", { name, agents: 1, fundUsd: 0.05, from: "main" });
  assert.equal(setup.status, "ready", setup.message);

  const [treasury, lead, scout] = (await call("swarm.add", { name, role: "scout", targetUsd: 0.02 })).members;
  assert.equal((await call("swarm.fund", { name, amountUsd: 0.03, from: "main" })).status, "sent");
  assert.equal((await call("swarm.rebalance", { name, targetsUsd: { lead: 0.05 } })).status, "sent");
  assert.deepEqual(await chain.balances(treasury, lead, scout), [10_000n, 50_000n, 20_000n]);

  for (const member of [scout, lead]) {
    assert.equal((await call("swarm.leave", { name, member: member.account })).status, "left");
  }
  assert.equal((await call("swarm.status", { name })).treasury.balanceUsd, "0.08");
  assert.equal((await call("swarm.dissolve", { name })).status, "dissolved");
  assert.equal((await fails("swarm.status", { name })).code, "swarm_not_found");
  assert.deepEqual(await chain.balances(vapi, treasury), [FUNDS, 0n]);
}
