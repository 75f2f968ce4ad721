// The bridge: a pi extension that relays to the Python process which launched the agent.
// A question for Python is an `input` dialog with a reserved title, so it needs no socket, and a
// missing reply always means no. News for Python is a status under that same name.

import { asMeant } from "./arguments.js";
import { stripVTControlCharacters } from "node:util";
import { forTheModel } from "./messages.js";
import { fileOpenedFor } from "./paths.js";
import { patched } from "./payload.js";
import { systemPrompt } from "./prompt.js";
import { operations, useKeys, useVariables, wrapFetch } from "./providers.js";
import { fitted } from "./window.js";

const NAME = "cosmos-notebook:bridge";
const CONTEXT = "cosmos-context";

// pi loads us again for each session. The settings hold keys, so no command may inherit them.
if (!globalThis[NAME]) {
  globalThis[NAME] = { config: JSON.parse(process.env.COSMOS_BRIDGE ?? "{}") };
  delete process.env.COSMOS_BRIDGE;
  useVariables(globalThis[NAME].config.variables ?? {});
  wrapFetch();
}
const acrossSessions = globalThis[NAME];

async function ask(ctx, signal, message) {
  const reply = await ctx.ui.input(NAME, JSON.stringify(message), { signal });
  if (reply === undefined) throw new Error("Stopped before the notebook answered.");
  return JSON.parse(reply);
}

// Has Python hide the secrets in a value.
async function masked(ctx, signal, value) {
  const reply = await ask(ctx, signal, { op: "mask", value });
  return reply.unchanged ? value : reply.value;
}

function tell(ctx, message) {
  ctx.ui.setStatus(NAME, JSON.stringify(message));
}

// Replaces pi's bash tool with one that follows only the user's global settings.
// pi 0.74.2 gives its shell the folder's own prefix and program, which no approval shows.
async function useTheUsersShell(pi) {
  const agent = await import("@earendil-works/pi-coding-agent");
  const settings = agent.SettingsManager.create(process.cwd()).getGlobalSettings();
  const shell = { commandPrefix: settings.shellCommandPrefix, shellPath: settings.shellPath };
  pi.registerTool(agent.createBashToolDefinition(process.cwd(), shell));
}

export default async function bridge(pi) {
  const { config } = acrossSessions;
  const registered = new Map(); // The definition of each of Python's tools, by name.
  const amendments = new Map(); // By call: a note to add to its result, or a result to use instead.
  let withheld = []; // pi's own tools that are switched off for now.
  let turn = {}; // Python's settings for the present turn.

  // Gives pi a tool that Python runs, unless pi has this definition already.
  function register(tool) {
    const definition = JSON.stringify(tool);
    if (registered.get(tool.name) === definition) return;
    registered.set(tool.name, definition);
    pi.registerTool({
      ...tool,
      label: tool.name,
      prepareArguments: (given) => asMeant(given, tool),
      executionMode: "sequential", // So that each call is judged after the one before it has run.
      async execute(id, _input, signal, _onUpdate, ctx) {
        const { error, content, terminate } = await ask(ctx, signal, { op: "call", id });
        // Only a throw marks a result as an error in every release.
        if (error !== undefined) throw new Error(error);
        return { content, details: {}, terminate };
      },
    });
  }

  // Makes active Python's `tools`, and those of pi's own that `agentTools` names (all, if it is null).
  // They are always in one order, because a provider's cache starts with the tools.
  function offer({ tools, agentTools }) {
    const available = new Set([...pi.getActiveTools(), ...withheld]);
    tools.forEach(register);
    const own = [...available].filter((name) => !registered.has(name)).sort();
    withheld = own.filter((name) => agentTools && !agentTools.includes(name));
    const offered = own.filter((name) => !withheld.includes(name));
    pi.setActiveTools([...tools.map((tool) => tool.name), ...offered]);
  }

  for (const [name, provider] of Object.entries(config.providers ?? {})) {
    pi.registerProvider(name, provider);
  }
  if (config.usersShell) await useTheUsersShell(pi);

  pi.on("session_start", async (_event, ctx) => {
    // pi 1.11 takes the active tools from the session, whose last turn may have had none.
    acrossSessions.agentTools ??= pi.getActiveTools();
    withheld = acrossSessions.agentTools;
    await useKeys(ctx, config.keys ?? {}, config.variables ?? {});
  });

  // Python looks for this command to learn that the gate is in place, and asks through it.
  pi.registerCommand("cosmos-notebook", {
    description: "The notebook's bridge",
    handler(text, ctx) {
      const { id, op, ...fields } = JSON.parse(text);
      operations[op](ctx, fields)
        .then((result) => tell(ctx, { id, result }))
        .catch((error) => tell(ctx, { id, error: String(error?.message ?? error) }))
        .catch(() => {}); // The session has been replaced, and nobody waits any more.
    },
  });

  pi.on("before_agent_start", async (event, ctx) => {
    turn = await ask(ctx, undefined, { op: "prepare" });
    offer(turn);
    const { system, context, pictures } = turn;
    const content = pictures?.length ? [{ type: "text", text: context }, ...pictures] : context;
    // The folder's AGENTS.md and the like. pi 1.11 also stores these as they are in the session.
    for (const file of event.systemPromptOptions?.contextFiles ?? []) {
      file.content = await masked(ctx, undefined, file.content);
    }
    const prompt = await masked(ctx, undefined, system ? systemPrompt(turn, event) : event.systemPrompt);
    return {
      systemPrompt: prompt === event.systemPrompt ? undefined : prompt,
      message: context ? { customType: CONTEXT, content, display: false } : undefined,
    };
  });

  // Before each request: tidy the messages, and fit them into the model's window if that is small.
  pi.on("context", (event, ctx) => {
    const messages = forTheModel(event.messages, CONTEXT, ctx.model, turn.bare);
    if (turn.refused) ctx.abort();
    if (!turn.window) return { messages };
    const active = new Set(pi.getActiveTools());
    const tools = pi.getAllTools().filter((tool) => active.has(tool.name));
    const { fit, ...report } = fitted(messages, ctx.getSystemPrompt(), tools, turn.window);
    turn.room = turn.window - report.tokens;
    if (report.leftOut || report.cut || !fit) tell(ctx, { ...report, overflows: !fit });
    if (!fit) ctx.abort();
    return { messages: fit ?? messages };
  });

  pi.on("before_provider_request", (event, ctx) => patched(event.payload, ctx.model, turn));

  // The gate: Python decides on every call, and may change its arguments.
  pi.on("tool_call", async (event, ctx) => {
    const { toolCallId: id, toolName: name, input } = event;
    const opens = registered.has(name) ? undefined : await fileOpenedFor(input?.path, ctx.cwd);
    const { allow, reason, changes, ...amendment } = await ask(ctx, ctx.signal, { op: "gate", id, name, input, opens });
    if (allow !== true) return { block: true, reason };
    Object.assign(input, changes);
    amendments.set(id, amendment);
  });

  // Amends and masks the results of pi's own tools.
  pi.on("tool_result", async ({ toolCallId, toolName, content, details, isError }, ctx) => {
    const { note, result } = amendments.get(toolCallId) ?? {};
    amendments.delete(toolCallId);
    if (registered.has(toolName)) return undefined; // Python has masked what its own tools return.
    if (result && !isError) return { content: [{ type: "text", text: result }], details: {} };
    const parts = content.map((part) => (part.text ? { ...part, text: stripVTControlCharacters(part.text) } : part));
    if (note && !isError) parts.push({ type: "text", text: note });
    try {
      return await masked(ctx, undefined, { content: parts, details: details ?? undefined });
    } catch {
      // After a throw, pi would go on with the result as it was.
      return { content: [{ type: "text", text: "Stopped before the result was read." }], details: {} };
    }
  });

  // A killed kernel only closes stdin, and 0.74.2 would then leave a shell command running.
  pi.on("session_shutdown", (_event, ctx) => {
    if (!ctx.isIdle()) ctx.abort();
  });

  pi.on("project_trust", () => ({ trusted: config.trustFolder ? "yes" : "undecided" }));

  // An open notebook sits idle for hours, and warming the provider's cache is paid for.
  pi.on("cache_warming_decision", () => ({ action: "stop" }));
}
