// pi's providers, keys and prices, for Python: what there is, and plain requests with no agent loop.

import { realpathSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { fromTheModel } from "./messages.js";
import { patched } from "./payload.js";

// A key set this way beats the environment and auth.json, and is never read as a command.
export async function useKeys({ modelRegistry }, keys, variables) {
  const store = modelRegistry.runtime ?? modelRegistry.authStorage;
  for (const [provider, key] of Object.entries(keys)) await store?.setRuntimeApiKey(provider, key);
  // pi 1.11 first looked for its providers' variables before we had loaded.
  if (Object.keys(variables).length) await store?.refresh?.({ allowNetwork: false });
}

// For a provider that reads its key from a variable. pi finds these by name, but they are not
// listed, so no command inherits them.
export function useVariables(saved) {
  if (Object.keys(saved).length === 0) return;
  process.env = new Proxy(process.env, {
    get: (env, name) => (Object.hasOwn(saved, name) ? saved[name] : env[name]),
    set: (env, name, value) => Reflect.set(env, name, value),
  });
}

// When the latest 429 said that we may retry. We read its header here, since pi 0.74.2 drops it.
const limit = { liftsAt: 0 };
const underWay = new Set();

function noteLimit(response) {
  const given = response.status === 429 && response.headers.get("retry-after");
  if (given) limit.liftsAt = Number.isNaN(Number(given)) ? Date.parse(given) : Date.now() + 1000 * given;
  return response;
}

// pi 0.74.2 installs a fetch that cannot read a Request, and Mistral's library passes it one.
export function wrapFetch() {
  const { fetch } = globalThis;
  globalThis.fetch = async (input, init) => {
    if (!(input instanceof Request)) return fetch(input, init).then(globalThis[NOTE_LIMIT]);
    const { url, method, headers, signal } = input;
    const body = input.body ? await input.arrayBuffer() : undefined;
    return fetch(url, { method, headers: [...headers], body, signal, ...init }).then(globalThis[NOTE_LIMIT]);
  };
}

// pi may load this file again for each session, and fetch is wrapped only once.
const NOTE_LIMIT = Symbol.for("cosmos-notebook:note-limit");
globalThis[NOTE_LIMIT] = noteLimit;

let loading;
const library = () => (loading ??= import("@earendil-works/pi-ai"));

// Most APIs count thinking among the output tokens.
const THINKING_TOKENS = { off: 0, minimal: 1024, low: 2048, medium: 8192, high: 16384 };
const MOST_THINKING_TOKENS = 32768;

// Returns what pi takes an error for: "overflow" of the context, "passing" if a retry may help, or
// undefined. pi 0.74.2 does not say which ones pass.
async function verdictOn(reply) {
  if (reply.stopReason !== "error") return undefined;
  const { isContextOverflow, isRetryableAssistantError } = await library();
  if (isContextOverflow(reply)) return "overflow";
  return isRetryableAssistantError?.(reply) ? "passing" : undefined;
}

async function send({ model, modelRegistry }, context, options) {
  if (modelRegistry.streamSimple) return modelRegistry.streamSimple(model, context, options).result(); // pi 1.11
  const { apiKey, headers } = await modelRegistry.getApiKeyAndHeaders(model);
  return (await library()).completeSimple(model, context, { ...options, apiKey, headers });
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

  // Returns each provider's default model. pi does not export this table, so we find its file.
  async defaultModels() {
    const resolver = realpathSync(process.argv[1]).replace(/(.*[\\/]dist)[\\/].*/, "$1/core/model-resolver.js");
    return (await import(pathToFileURL(resolver).href)).defaultModelPerProvider;
  },

  // Sends a plain request with room for thinking on top of `answerTokens`.
  // With no level, a model that must think would do so at its own default, which is high.
  async answer(ctx, { answerTokens, reasoning = "off", ...request }) {
    const { model } = ctx;
    const level = (await library()).clampThinkingLevel(model, reasoning);
    const maxTokens = Math.min(answerTokens + (THINKING_TOKENS[level] ?? MOST_THINKING_TOKENS), model.maxTokens);
    const reply = await operations.complete(ctx, { ...request, maxTokens, reasoning: level === "off" ? undefined : level });
    // One that stopped far short of our limit met another, such as the end of the context.
    const written = reply.usage?.output || maxTokens;
    const couldBeLonger = maxTokens < model.maxTokens && written > maxTokens / 2;
    return { ...reply, couldBeLonger, verdict: await verdictOn(reply) };
  },

  // Sends one request, with no retry, and aborts it after `timeoutMs`.
  async complete(ctx, { system, messages, format, maxTokens, reasoning, timeoutMs }) {
    const { model } = ctx;
    const said = messages.map(({ role, content }) =>
      role === "user" ? { role, content, timestamp: 0 } : fromTheModel(content, model),
    );
    const request = new AbortController();
    const timer = setTimeout(() => request.abort(), timeoutMs);
    const onPayload = (body) => patched(body, model, { format });
    const options = { maxRetries: 0, maxTokens, reasoning, signal: request.signal, cacheRetention: "none", onPayload };
    underWay.add(request);
    try {
      const { content, stopReason, errorMessage, usage } = await send(ctx, { systemPrompt: system, messages: said }, options);
      const text = content.map((part) => (part.type === "text" ? part.text : "")).join("");
      return { text, stopReason, errorMessage, usage, retryAfterMs: limit.liftsAt - Date.now() };
    } finally {
      clearTimeout(timer);
      underWay.delete(request);
    }
  },

  async cancel() {
    for (const request of underWay) request.abort();
  },
};
