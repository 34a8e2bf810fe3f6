// Installs vapi by each route, in empty folders outside the checkout, and uses what was installed.
// The routes that start from git install the last commit.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { afterEach, before, describe, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { chain, connectMcp, FUNDS, listen, newSeller, newWallet, PRICE } from "./world/index.js";
import { stopAtExit, tempDir } from "./world/lifetime.js";

/** @import { TestContext } from "node:test" */
/** @typedef {Record<string, string>} Env */

const VERSION = "9.8.7-test";
const checkout = fileURLToPath(new URL("..", import.meta.url));
const dist = tempDir();
const launcher = join(dist, `vapi-network-${VERSION}.tgz`);
const programs = join(dist, `vapi-network-${process.platform}-${process.arch}-${VERSION}.tgz`);

/** What npm asked of the registry, which has nothing. @type {string[]} */
const asked = [];
const registry = await listen((req, res) => {
  asked.push(`${req.url}`);
  res.writeHead(404).end();
});

/** Returns an empty folder, and an environment with a home and npm folders of its own. */
function newUser() {
  const [cwd, home] = [tempDir(), tempDir()];
  const env = {
    HOME: home,
    PATH: [join(home, "bin"), join(cwd, "node_modules", ".bin"), process.env.PATH].join(delimiter),
    npm_config_prefix: home,
    npm_config_registry: registry,
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
  };
  /** @type {(command: string, args: string[], more?: Env) => Promise<string>} */
  const run = (command, args, more) => output(command, args, { cwd, env: { ...env, ...more } });
  return { cwd, home, env, run };
}

/**
 * @param {string} command
 * @param {string[]} args
 * @param {{cwd: string, env?: Env}} options
 */
async function output(command, args, options) {
  return (await promisify(execFile)(command, args, { timeout: 20 * 60_000, ...options })).stdout;
}

/** Lends a new user the caches that building needs. @returns {Promise<Env>} */
async function goSettings() {
  const names = ["GOCACHE", "GOMODCACHE", "GOFLAGS", "GOPROXY", "CGO_ENABLED"];
  return JSON.parse(await output("go", ["env", "-json", ...names], { cwd: checkout }));
}

async function clone() {
  const cwd = tempDir();
  await output("git", ["clone", "--quiet", checkout, "."], { cwd });
  return cwd;
}

/** @param {ReturnType<typeof newUser>} user */
async function assertDemoRuns(user, program = "vapi-sandbox") {
  assert.match(await user.run(program, ["demo"]), /✓ Two purchases, two transfers/);
}

/**
 * Starts a client's entry as the client would, and buys from a reference seller through it.
 * @param {TestContext} t
 * @param {ReturnType<typeof newUser>} user
 * @param {(env: Env) => Promise<{command: string, args: string[], env: Env}>} makeEntry
 */
async function assertEntryPays(t, user, makeEntry) {
  const [vapi, seller] = await Promise.all([newWallet({ funds: 0n }), newSeller()]);
  const agent = await vapi.json("accounts", "add", "agent-claude");
  await chain.mint(agent.address, FUNDS);
  await vapi.json("config", "set", "allowPrivateNetwork", "true");
  await vapi.json("vault", "unlock");
  t.after(() => vapi.json("vault", "lock"));

  const { VAPI_VAULT_PASSWORD: _, ...wallet } = vapi.env;
  const entry = await makeEntry(wallet);
  const env = { ...user.env, ...wallet, ...entry.env };
  const mcp = await connectMcp(t, new StdioClientTransport({ ...entry, env, cwd: user.cwd }));
  assert.equal(mcp.client.getServerVersion()?.version, VERSION);
  await mcp.call("call.pay", { url: `${seller.url}/weather` });
  assert.deepEqual(await chain.balances(agent, seller), [FUNDS - PRICE, PRICE]);
}

describe("packaging", () => {
  before(async () => {
    await output("go", ["run", "./cmd/vapi-release", "-local", "-version", VERSION, "-out", dist], { cwd: checkout });
    const [archive] = readdirSync(dist).filter((name) => name.endsWith(".tar.gz"));
    await output("tar", ["-xzf", archive, "--strip-components=1", "-C", unpacked], { cwd: dist });
    process.env.VAPI_BIN = join(unpacked, "vapi");
  });
  afterEach(() => assert.deepEqual(asked.splice(0), [], "npm went to the registry"));
  const unpacked = tempDir();

  test("every file has its checksum", () => {
    const names = readdirSync(dist).filter((name) => name !== "checksums.txt");
    const sum = (/** @type {string} */ name) => createHash("sha256").update(readFileSync(join(dist, name)));
    assert.equal(names.length, 3);
    assert.deepEqual(
      readFileSync(join(dist, "checksums.txt"), "utf8").trim().split("\n").sort(),
      names.map((name) => `${sum(name).digest("hex")}  ${name}`).sort(),
    );
  });

  test("the archive runs the demo, and has the skill and every linked module's licence", async () => {
    await assertDemoRuns(newUser(), join(unpacked, "vapi-sandbox"));
    for (const name of ["LICENSE", "NOTICE", "skills/vapi/SKILL.md"]) assert.ok(existsSync(join(unpacked, name)), name);
    const notices = readFileSync(join(unpacked, "THIRD_PARTY_NOTICES"), "utf8");
    assert.ok(notices.includes("GNU LESSER GENERAL PUBLIC LICENSE") && notices.includes("GNU GENERAL PUBLIC LICENSE"));
    const linked = [
      ...(await output("go", ["version", "-m", unpacked], { cwd: checkout })).matchAll(/dep\t(\S+)\t(\S+)/g),
    ];
    assert.ok(linked.length > 10);
    for (const [, path, version] of linked) assert.ok(notices.includes(`\n${path} ${version}, `), path);
  });

  for (const scope of ["--no-global", "--global"]) {
    describe(`the tarballs, installed with ${scope}`, () => {
      const user = newUser();
      before(() => user.run("npm", ["install", scope, "--ignore-scripts", launcher, programs]));

      test("run the demo", () => assertDemoRuns(user));

      test("pay through a client entry that names the package to npx", (t) =>
        assertEntryPays(t, user, async () => ({
          command: "npx",
          args: ["-y", "vapi-network", "mcp", "--account", "agent-claude"],
          env: { VAPI_WALLET: "agent-claude", VAPI_NO_SECRETS: "1" },
        })));

      test("pay through the entry that mcp install writes, with no Node.js", (t) =>
        assertEntryPays(t, user, async (env) => {
          const args = ["mcp", "install", "cursor", "--account", "agent-claude", "--json"];
          const { path } = JSON.parse(await user.run("vapi", args, env));
          const entry = JSON.parse(readFileSync(path, "utf8")).mcpServers.vapi;
          return { ...entry, env: { ...entry.env, PATH: "" } };
        }));
    });
  }

  test("the launcher asks for a missing platform package, and passes on exit codes and signals", async () => {
    const user = newUser();
    await user.run("npm", ["install", launcher]);
    await assert.rejects(user.run("vapi", ["version"]), { code: 1, stderr: /Install the file vapi-network-.*\.tgz/ });
    await user.run("npm", ["install", programs]);
    assert.equal(await user.run("vapi-network", ["version"]), `vapi ${VERSION}\n`);
    await assert.rejects(user.run("vapi", ["no-such-command"]), { code: 2 });

    for (const signal of /** @type {const} */ (["SIGTERM", "SIGINT", "SIGHUP"])) {
      const up = stopAtExit(spawn("vapi-sandbox", ["up", "--json"], user));
      const [line] = await once(createInterface(up.stdout), "line");
      up.kill(signal);
      assert.deepEqual(await once(up, "exit"), [0, null]);
      assert.ok(!existsSync(JSON.parse(line).vapi), `the sandbox did not tidy up after ${signal}`);
    }

    const native = join(user.cwd, "node_modules", `vapi-network-${process.platform}-${process.arch}`, "bin", "vapi");
    writeFileSync(native, "#!/bin/sh\nkill -TERM $$\n");
    await assert.rejects(user.run("vapi", []), { signal: "SIGTERM" });
  });

  test("npm installs from a git URL", async () => {
    const user = newUser();
    await user.run("npm", ["install", `git+${pathToFileURL(await clone())}`], await goSettings());
    await assertDemoRuns(user);
    const { version } = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
    assert.equal(await user.run("npx", ["-y", "vapi-network", "version"]), `vapi ${version}\n`);
    assert.ok(existsSync(join(user.cwd, "node_modules/vapi-network/skills/vapi/SKILL.md")));
  });

  test("go installs from a clone", async () => {
    const user = newUser();
    const env = { ...user.env, ...(await goSettings()), GOBIN: join(user.home, "bin") };
    await output("go", ["install", "./cmd/vapi", "./cmd/vapi-sandbox"], { cwd: await clone(), env });
    await assertDemoRuns(user, join(env.GOBIN, "vapi-sandbox"));
    assert.match(await user.run(join(env.GOBIN, "vapi"), ["version"]), /^vapi \S+\n$/);
  });
});
