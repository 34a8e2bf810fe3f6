// An x402 world on loopback, in which the only code of ours is the token. It starts when first imported.
import { startChain } from "./chain.js";
import { startFacilitator } from "./facilitator.js";
import { listen } from "./lifetime.js";
import { startSeller } from "./seller.js";
import { createVapi } from "./vapi.js";

export { NETWORK, newAccount, USDC } from "./chain.js";
export { listen } from "./lifetime.js";
export { BUILDER_CODES, PRICE, WEATHER } from "./seller.js";
export { connectMcp } from "./vapi.js";

/** What a new wallet holds: one USDC. */
export const FUNDS = 1_000_000n;

export const chain = await startChain();
export const facilitator = await startFacilitator(chain);

// Stands where the registry and the Router would, so that no test can reach the real ones.
const nothingHosted = await listen((_, res) => res.writeHead(404).end());

/** @param {Parameters<typeof startSeller>[1]} [options] */
export function newSeller(options) {
  return startSeller(facilitator.url, options);
}

/**
 * Makes a vapi home whose account `main` holds funds on the chain.
 * @param {{funds?: bigint, hostedUrl?: string}} [options]
 */
export async function newWallet({ funds = FUNDS, hostedUrl = nothingHosted } = {}) {
  const vapi = await createVapi({ rpcUrl: chain.url, hostedUrl });
  if (funds > 0n) await chain.mint(vapi.address, funds);
  return vapi;
}
