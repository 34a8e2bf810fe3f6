// Runs every file in test/ in one process, so that they share one world and one build of vapi.
import { readdirSync } from "node:fs";

const folder = new URL("test/", import.meta.url);
const files = readdirSync(folder).filter((name) => name.endsWith(".test.js"));
await Promise.all(files.map((name) => import(new URL(name, folder).href)));
