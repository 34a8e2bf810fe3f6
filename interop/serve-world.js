// A running `vapi serve`, and a seller of chat completions for the OpenAI SDK to reach through it.
import { once } from "node:events";
import { createInterface } from "node:readline";
import { HTTPFacilitatorClient } from "@x402/core/server";
import { ExactEvmScheme } from "@x402/evm/exact/server";
import { paymentMiddleware, x402ResourceServer } from "@x402/express";
import express from "express";
import { formatUnits } from "viem";
import { facilitator, listen, NETWORK, newAccount, newWallet, PRICE } from "./world/index.js";

/** @import { TestContext } from "node:test" */
/** @import { IncomingHttpHeaders } from "node:http" */

export const WORDS = ["Paid", " in", " full."];

/**
 * Serves a new wallet for the length of a test, and makes a token for it.
 * @param {TestContext} t
 * @param {string[]} tokenFlags
 */
export async function newGateway(t, ...tokenFlags) {
  const vapi = await newWallet();
  await vapi.json("config", "set", "allowPrivateNetwork", "true");
  /** @type {{token: string}} */
  const { token } = await vapi.json("tokens", "create", "agent", "--account", "main", ...tokenFlags);
  const server = vapi.start("serve", "--listen", "127.0.0.1:0", "--json");
  server.stderr.resume();
  t.after(() => server.kill());
  const [line] = await once(createInterface(server.stdout), "line");
  /** @type {{mcpUrl: string, payUrl: string}} */
  const { mcpUrl, payUrl } = JSON.parse(line);
  return { vapi, token, mcpUrl, payUrl };
}

/** Sells POST /v1/chat/completions behind the reference middleware. Every answer is WORDS. */
export async function newModelSeller() {
  const app = express();
  const seller = {
    url: `${await listen(app)}/v1`,
    address: newAccount().address,
    /** The headers of every request so far. @type {IncomingHttpHeaders[]} */
    headers: [],
    /** How many paid responses to cut off after settling. */
    toLose: 0,
  };
  app.use((req, res, next) => {
    seller.headers.push(req.headers);
    if (req.get("payment-signature") && seller.toLose-- > 0) res.end = () => res.destroy();
    next();
  });

  const server = new x402ResourceServer(new HTTPFacilitatorClient({ url: facilitator.url }));
  const price = `$${formatUnits(PRICE, 6)}`;
  const accepts = /** @type {const} */ ({ scheme: "exact", network: NETWORK, payTo: seller.address, price });
  app.use(
    paymentMiddleware({ "POST /v1/chat/completions": { accepts } }, server.register(NETWORK, new ExactEvmScheme())),
  );

  app.post("/v1/chat/completions", express.json(), (req, res) => {
    const head = { id: "chatcmpl-1", created: 0, model: req.body.model };
    if (!req.body.stream) {
      const message = { role: "assistant", content: WORDS.join("") };
      res.json({ ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason: "stop" }] });
      return;
    }
    res.type("text/event-stream");
    for (const content of WORDS) {
      const choices = [{ index: 0, delta: { content }, finish_reason: null }];
      res.write(`data: ${JSON.stringify({ ...head, object: "chat.completion.chunk", choices })}\n\n`);
    }
    res.end("data: [DONE]\n\n");
  });
  return seller;
}
