// Runs one of the native programs as if it had been started directly.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { fileURLToPath } from "node:url";

const require = createRequire(import.meta.url);
const WINDOWS = process.platform === "win32";

/** @type {NodeJS.Signals[]} */
const SIGNALS = WINDOWS ? ["SIGINT", "SIGBREAK", "SIGHUP"] : ["SIGINT", "SIGQUIT", "SIGHUP", "SIGTERM"];

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`vapi: ${message}`);
  process.exit(1);
}

/**
 * Finds a program where an install from git built it, or else in this platform's package.
 * @param {string} name
 */
function locate(name) {
  const file = WINDOWS ? `${name}.exe` : name;
  const built = fileURLToPath(new URL(`native/${file}`, import.meta.url));
  if (existsSync(built)) return built;

  const ours = require("../package.json");
  const platform = `${ours.name}-${process.platform}-${process.arch}`;
  try {
    if (require(`${platform}/package.json`).version === ours.version) return require.resolve(`${platform}/bin/${file}`);
  } catch {
    // A missing package gets the same advice as one of another version.
  }
  return fail(
    `The programs for this platform are not installed. Install the file ${platform}-${ours.version}.tgz, ` +
      `from the same release, beside ${ours.name}. An install from git needs Go, and npm's scripts allowed.`,
  );
}

/**
 * A terminal signals the child too, and vapi takes a second signal as an order to stop without tidying up.
 * @param {NodeJS.Signals} signal
 */
function comesFromTerminal(signal) {
  return WINDOWS || ((signal === "SIGINT" || signal === "SIGQUIT") && [0, 1, 2].some(isatty));
}

/**
 * Runs a program on this process's arguments and streams, and ends as it does.
 * @param {string} name
 */
export function launch(name) {
  const program = locate(name);
  for (const signal of SIGNALS) process.on(signal, () => comesFromTerminal(signal) || child.kill(signal));
  const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });
  child.on("error", (error) => fail(`${program} did not start: ${error.message}`));
  child.on("exit", (code, signal) => {
    // The shell's number stands in where Node.js ignores the signal.
    process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
    if (!signal) return;
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  });
}
