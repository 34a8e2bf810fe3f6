import { ExactEvmScheme } from "@x402/evm/exact/client";
import { wrapFetchWithPayment, x402Client } from "@x402/fetch";
import { privateKeyToAccount } from "viem/accounts";

const account = privateKeyToAccount(/** @type {`0x${string}`} */ (process.env.X402_PRIVATE_KEY));
const payingFetch = wrapFetchWithPayment(fetch, new x402Client().register("eip155:8453", new ExactEvmScheme(account)));

/**
 * Pays for a URL and returns its body.
 * @param {string} url
 * @returns {Promise<string>}
 */
export async function pay(url) {
  const response = await payingFetch(url);
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response.text();
}
