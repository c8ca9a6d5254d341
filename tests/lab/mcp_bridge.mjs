// Lets Python drive an official MCP client: one JSON order a line in, one JSON outcome a line out.
import { createInterface } from 'node:readline';

const [flavour, command, ...args] = process.argv.slice(2);
const oldSdk = flavour === 'sdk';
const { Client } = await import(oldSdk ? '@modelcontextprotocol/sdk/client/index.js' : '@modelcontextprotocol/client');
const { StdioClientTransport } = await import(
  oldSdk ? '@modelcontextprotocol/sdk/client/stdio.js' : '@modelcontextprotocol/client/stdio');

const client = new Client({ name: 'lab', version: '1' },
  flavour === 'modern' ? { versionNegotiation: { mode: { pin: '2026-07-28' } } } : {});
const aborts = new Map();
const say = (message) => process.stdout.write(JSON.stringify(message) + '\n');

function carryOut({ id, method, params }) {
  if (method === 'connect') return client.connect(new StdioClientTransport({ command, args, env: params }));
  if (method === 'abort') return aborts.get(params).abort();
  if (method !== 'callTool') return client[method](params ?? undefined);
  aborts.set(id, new AbortController());
  const options = { signal: aborts.get(id).signal, onprogress: (progress) => say({ id, progress }) };
  return oldSdk ? client.callTool(params, undefined, options) : client.callTool(params, options);
}

async function serve(order) {
  try {
    say({ id: order.id, result: (await carryOut(order)) ?? null });
  } catch (error) {
    say({ id: order.id, error: { code: error.code ?? null, message: error.message } });
  }
}

for await (const line of createInterface({ input: process.stdin })) serve(JSON.parse(line));
await client.close();
