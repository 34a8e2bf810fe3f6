// A tour of the MCP tools for runs, with a model that answers at once.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";

/** @import { AddressInfo } from "node:net" */
/** @import { Tour } from "./mcp-tools.js" */

/** @param {Tour} tour */
export async function runs({ vapi, call, fails }) {
  const model = createServer((request, response) => {
    request.resume();
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ data: [{ id: "echo" }], choices: [{ message: { content: "Done." } }] }));
  });
  await once(model.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = /** @type {AddressInfo} */ (model.address());
  await vapi.json("config", "set", "routerUrl", `http://127.0.0.1:${port}`);

  const name = "crew";
  await call("swarm.setup", { name, model: "echo" });
  const { runId, members } = await call("swarm.run", { name, task: "Say done.", budgetUsd: "0.05" });
  assert.deepEqual([members[0].status, members[0].answer, members[0].budgetUsd], ["finished", "Done.", 0.05]);
  assert.equal((await call("swarm.runs", { name, runId })).runs[0].spentUsd, 0);
  assert.equal((await call("swarm.stop", { name, runId })).unchanged[0].runId, runId);

  for (const [tool, input] of Object.entries({
    "call.read": { url: `http://127.0.0.1:${port}/` },
    "swarm.allocate": { amountUsd: "0.01" },
    "swarm.delegate": { member: "helper-1", task: "Help.", budgetUsd: "0.01" },
  })) {
    assert.equal((await fails(tool, input)).code, "agent_run_only");
  }
  model.close();
}
