// Sellers built on the reference middleware. Each has its own port and payee, so a test sees only its own traffic.
//
//   GET  /weather   v1, v2   answers WEATHER
//   POST /echo      v1, v2   answers {received: <the JSON body>}
//   GET  /archive   v2       bought once, then open to a buyer who signs in
//   GET  /profile   v2       free to anyone who signs in
//   GET  /order     v2       requires a payment identifier
//   GET  /credited  v2       declares BUILDER_CODES
import { HTTPFacilitatorClient } from "@x402/core/server";
import { ExactEvmScheme } from "@x402/evm/exact/server";
import { paymentMiddleware as v2Middleware, x402ResourceServer } from "@x402/express";
import {
  BUILDER_CODE,
  builderCodeResourceServerExtension,
  declareBuilderCodeExtension,
} from "@x402/extensions/builder-code";
import {
  declarePaymentIdentifierExtension,
  isPaymentIdentifierRequired,
  PAYMENT_IDENTIFIER,
  paymentIdentifierResourceServerExtension,
  validatePaymentIdentifierRequirement,
} from "@x402/extensions/payment-identifier";
import {
  createSIWxResourceServerExtension,
  declareSIWxExtension,
  InMemorySIWxStorage,
} from "@x402/extensions/sign-in-with-x";
import express from "express";
import { formatUnits } from "viem";
import { paymentMiddleware as v1Middleware } from "x402-express";
import { NETWORK, newAccount } from "./chain.js";
import { listen } from "./lifetime.js";

/** @import { RequestHandler } from "express" */
/** @import { Address } from "viem" */
/** @typedef {{origin: string, facilitatorUrl: string, payTo: Address, price: string, signedIn: string[]}} Terms */

export const PRICE = 2500n;
export const WEATHER = { city: "Zürich", celsius: 21 };
export const BUILDER_CODES = { app: "weather_app", service: "weather_sdk" };

/**
 * @param {string} facilitatorUrl
 * @param {{version?: 1 | 2, price?: bigint}} [options]
 */
export async function startSeller(facilitatorUrl, { version = 2, price = PRICE } = {}) {
  const app = express();
  const seller = {
    url: await listen(app),
    address: newAccount().address,
    /** Every request so far, as "METHOD /path". @type {string[]} */
    requests: [],
    /** Every payment header so far, decoded, whether or not it was accepted. @type {any[]} */
    payments: [],
    /** The address of every accepted sign-in. @type {string[]} */
    signedIn: [],
    /** While set, a paid request runs and settles, then its connection is cut in place of the response. */
    losesResponses: false,
  };

  app.use((req, res, next) => {
    seller.requests.push(`${req.method} ${req.path}`);
    const payment = req.get("payment-signature") ?? req.get("x-payment");
    if (payment) seller.payments.push(JSON.parse(Buffer.from(payment, "base64").toString()));
    // Both middlewares hold the response back until they have settled, then call this end.
    if (payment && seller.losesResponses) res.end = () => res.destroy();
    next();
  });

  const paywall = version === 1 ? v1Paywall : v2Paywall;
  const { url: origin, address: payTo, signedIn } = seller;
  app.use(paywall({ origin, facilitatorUrl, payTo, price: `$${formatUnits(price, 6)}`, signedIn }));
  app.post("/echo", express.json(), (req, res) => res.json({ received: req.body }));
  const goods = version === 1 ? ["/weather"] : ["/weather", "/archive", "/profile", "/order", "/credited"];
  app.get(goods, (_, res) => res.json(WEATHER));
  return seller;
}

/**
 * @param {Terms} terms
 * @returns {RequestHandler}
 */
function v1Paywall({ facilitatorUrl, payTo, price }) {
  const route = /** @type {const} */ ({ price, network: "base" });
  const url = /** @type {`${string}://${string}`} */ (facilitatorUrl);
  return v1Middleware(payTo, { "GET /weather": route, "POST /echo": route }, { url });
}

/**
 * @param {Terms} terms
 * @returns {RequestHandler}
 */
function v2Paywall({ origin, facilitatorUrl, payTo, price, signedIn }) {
  const signIn = createSIWxResourceServerExtension({
    origin,
    storage: new InMemorySIWxStorage(),
    onEvent: (event) => event.type === "access_granted" && signedIn.push(event.address),
  });
  const server = new x402ResourceServer(new HTTPFacilitatorClient({ url: facilitatorUrl }))
    .register(NETWORK, new ExactEvmScheme())
    .registerExtension(signIn)
    .registerExtension(paymentIdentifierResourceServerExtension)
    .registerExtension(builderCodeResourceServerExtension)
    // The SDK leaves it to the seller to enforce a required identifier.
    .onBeforeVerify(async ({ paymentPayload, declaredExtensions }) => {
      const required = isPaymentIdentifierRequired(declaredExtensions[PAYMENT_IDENTIFIER]);
      const { valid, errors } = validatePaymentIdentifierRequirement(/** @type {any} */ (paymentPayload), required);
      if (!valid) return { abort: true, reason: String(errors) };
    });

  const accepts = /** @type {const} */ ({ scheme: "exact", network: NETWORK, payTo, price });
  const builderCodes = declareBuilderCodeExtension(BUILDER_CODES.app, BUILDER_CODES.service);
  const routes = {
    "GET /weather": { accepts },
    "POST /echo": { accepts },
    "GET /archive": { accepts, extensions: declareSIWxExtension({ statement: "Open the archive", network: NETWORK }) },
    "GET /profile": { accepts: [], extensions: declareSIWxExtension({ network: NETWORK, expirationSeconds: 300 }) },
    "GET /order": { accepts, extensions: { [PAYMENT_IDENTIFIER]: declarePaymentIdentifierExtension(true) } },
    "GET /credited": { accepts, extensions: { [BUILDER_CODE]: builderCodes } },
  };
  return v2Middleware(routes, server);
}
