// The least that offers @x402/fetch over MCP.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";
import { pay } from "./client.js";

const server = new McpServer({ name: "x402-fetch", version: "1.0.0" });
server.registerTool("pay", { inputSchema: { url: z.string() } }, async ({ url }) => ({
  content: [{ type: "text", text: await pay(url) }],
}));
await server.connect(new StdioServerTransport());
