// The reference facilitator, for x402 v1 and v2.
import { x402Facilitator } from "@x402/core/facilitator";
import { toFacilitatorEvmSigner } from "@x402/evm";
import { registerExactEvmScheme } from "@x402/evm/exact/facilitator";
import { BuilderCodeFacilitatorExtension } from "@x402/extensions/builder-code";
import express from "express";
import { NETWORK } from "./chain.js";
import { listen } from "./lifetime.js";

/** @import { Chain } from "./chain.js" */

/** @param {Chain} chain */
export async function startFacilitator({ client, write }) {
  // The SDK declares these actions with looser types than viem's.
  const actions = /** @type {any} */ ({ ...client, address: client.account.address, writeContract: write });
  const facilitator = new x402Facilitator();
  registerExactEvmScheme(facilitator, { signer: toFacilitatorEvmSigner(actions), networks: NETWORK });
  facilitator.registerExtension(new BuilderCodeFacilitatorExtension());

  const app = express().use(express.json());
  app.get("/supported", (_, res) => res.json(facilitator.getSupported()));
  for (const step of /** @type {const} */ (["verify", "settle"])) {
    app.post(`/${step}`, async ({ body }, res) => {
      res.json(await facilitator[step](body.paymentPayload, body.paymentRequirements));
    });
  }
  return { url: await listen(app) };
}
