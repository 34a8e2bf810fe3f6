// The least that pays for one URL with @x402/fetch.
import { pay } from "./client.js";

console.log(await pay(process.argv[2]));
