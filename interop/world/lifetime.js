// What the world starts lasts as long as this process, and never keeps it running.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** @import { ChildProcess } from "node:child_process" */
/** @import { RequestListener } from "node:http" */
/** @import { AddressInfo } from "node:net" */

const scratch = mkdtempSync(join(tmpdir(), "vapi-interop-"));
/** @type {Set<ChildProcess>} */
const children = new Set();

process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
});
// A signal's default action would skip the exit handler.
for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/** Makes an empty folder that is removed at exit. */
export function tempDir() {
  return mkdtempSync(join(scratch, "d"));
}

/**
 * Kills a child at exit if it is still running.
 * @template {ChildProcess} Child
 * @param {Child} child
 */
export function stopAtExit(child) {
  children.add(child);
  return child.once("exit", () => children.delete(child));
}

/**
 * Serves HTTP on a free loopback port and returns the origin.
 * @param {RequestListener} handler
 */
export async function listen(handler) {
  const server = createServer(handler).on("connection", (socket) => socket.unref());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${/** @type {AddressInfo} */ (server.unref().address()).port}`;
}
