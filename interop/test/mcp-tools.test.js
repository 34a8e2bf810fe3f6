import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { newWallet } from "../world/index.js";

const folder = new URL("..", import.meta.url);

test("the TypeScript client calls every tool, with its schema checks on", async (t) => {
  const listed = new Set();
  const called = new Set();

  for (const file of readdirSync(folder).filter((name) => /^mcp-tools.*\.js$/.test(name))) {
    for (const [title, tour] of Object.entries(await import(new URL(file, folder).href))) {
      await t.test(title, async (t) => {
        const vapi = await newWallet({ hostedUrl: tour.hostedUrl });
        await vapi.json("config", "set", "allowPrivateNetwork", "true");
        const mcp = await vapi.mcp(t);
        for (const { name, outputSchema } of mcp.tools) {
          assert.ok(outputSchema, `${name} has no output schema to check`);
          listed.add(name);
        }
        async function call(name, input) {
          const result = await mcp.call(name, input);
          called.add(name);
          return result;
        }
        async function fails(name, input) {
          const failure = await mcp.fails(name, input);
          if (failure.code === "agent_run_only") called.add(name); // that is all such a tool can answer
          return failure;
        }
        await tour({ vapi, call, fails });
      });
    }
  }

  const uncalled = [...listed].filter((name) => !called.has(name));
  assert.deepEqual(uncalled, [], "add a tour of these tools, in a file named mcp-tools-NAME.js");
});
