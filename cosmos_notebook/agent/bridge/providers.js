// pi's providers, keys and prices, for Python: what there is, and plain requests with no agent loop.

import { realpathSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { patched } from "./payload.js";

// A key set this way beats the environment and auth.json, and is never read as a command.
export async function useKeys({ modelRegistry }, keys) {
  const store = modelRegistry.runtime ?? modelRegistry.authStorage;
  for (const [provider, key] of Object.entries(keys)) await store?.setRuntimeApiKey(provider, key);
}

// pi 0.74.2 installs a fetch that cannot read a Request, and Mistral's library passes it one.
export function letFetchTakeRequests() {
  const { fetch } = globalThis;
  globalThis.fetch = async (input, init) => {
    if (!(input instanceof Request)) return fetch(input, init);
    const { url, method, headers, signal } = input;
    const body = input.body ? await input.arrayBuffer() : undefined;
    return fetch(url, { method, headers: [...headers], body, signal, ...init });
  };
}

async function send({ model, modelRegistry }, context, options) {
  if (modelRegistry.complete) return modelRegistry.complete(model, context, options); // pi 1.10
  const { complete } = await import("@earendil-works/pi-ai");
  const { apiKey, headers } = await modelRegistry.getApiKeyAndHeaders(model);
  return complete(model, context, { ...options, apiKey, headers });
}

export const operations = {
  // Every provider, with where its key comes from.
  async providers({ modelRegistry }) {
    const names = new Set(modelRegistry.getAll().map((model) => model.provider));
    return Object.fromEntries([...names].map((name) => [name, modelRegistry.getProviderAuthStatus(name)]));
  },

  async configuredProvider({ cwd }) {
    const { SettingsManager } = await import("@earendil-works/pi-coding-agent");
    return SettingsManager.create(cwd).getGlobalSettings().defaultProvider ?? null;
  },

  // pi does not export this table.
  async defaultModels() {
    const resolver = realpathSync(process.argv[1]).replace(/(.*[\\/]dist)[\\/].*/, "$1/core/model-resolver.js");
    return (await import(pathToFileURL(resolver).href)).defaultModelPerProvider;
  },

  async complete(ctx, { system, messages, format, maxTokens, timeoutMs }) {
    const context = { systemPrompt: system, messages: messages.map((each) => ({ timestamp: 0, ...each })) };
    const onPayload = (body) => patched(body, ctx.model, { format });
    return send(ctx, context, { maxRetries: 0, maxTokens, timeoutMs, onPayload });
  },
};
