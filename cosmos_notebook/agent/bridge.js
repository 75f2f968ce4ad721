// The bridge: a pi extension that relays to the Python process which launched the agent.
// It decides nothing. Each message is an `input` dialog with a reserved title, so it needs
// no socket, and a missing reply always means no.

const TITLE = "cosmos-notebook:bridge";
const CONTEXT = "cosmos-context";

async function relay(ctx, signal, message) {
  const reply = await ctx.ui.input(TITLE, JSON.stringify(message), { signal });
  if (reply === undefined) throw new Error("Stopped before the notebook answered.");
  return JSON.parse(reply);
}

export default function bridge(pi) {
  const config = JSON.parse(process.env.COSMOS_BRIDGE ?? "{}");
  const registered = new Map();
  const notes = new Map();

  function offer(tools) {
    for (const tool of tools) {
      const definition = JSON.stringify(tool);
      if (registered.get(tool.name) === definition) continue;
      registered.set(tool.name, definition);
      pi.registerTool({
        ...tool,
        label: tool.name,
        async execute(id, _input, signal, _onUpdate, ctx) {
          const { error, content, terminate } = await relay(ctx, signal, { op: "call", id });
          // Only a throw marks a result as an error in every release.
          if (error !== undefined) throw new Error(error);
          return { content, details: {}, terminate };
        },
      });
    }
    const builtIn = pi.getActiveTools().filter((name) => !registered.has(name));
    pi.setActiveTools([...builtIn, ...tools.map((tool) => tool.name)]);
  }

  for (const [name, provider] of Object.entries(config.providers ?? {})) {
    pi.registerProvider(name, provider);
  }

  // Python looks for this command to learn that the gate is in place.
  pi.registerCommand("cosmos-notebook", { description: "The notebook's bridge", handler() {} });

  pi.on("tool_call", async (event, ctx) => {
    const { toolCallId: id, toolName: name, input } = event;
    const { allow, reason, note } = await relay(ctx, ctx.signal, { op: "gate", id, name, input });
    if (note) notes.set(id, note);
    return allow === true ? undefined : { block: true, reason };
  });

  pi.on("tool_result", (event) => {
    const text = notes.get(event.toolCallId);
    if (!notes.delete(event.toolCallId) || event.isError) return undefined;
    return { content: [...event.content, { type: "text", text }] };
  });

  pi.on("before_agent_start", async (event, ctx) => {
    const { tools, system, context } = await relay(ctx, undefined, { op: "prepare" });
    offer(tools);
    return {
      systemPrompt: system ? `${event.systemPrompt}\n\n${system}` : undefined,
      message: context ? { customType: CONTEXT, content: context, display: false } : undefined,
    };
  });

  // pi stores our context after the prompt. Models do better when the question comes last.
  pi.on("context", (event) => {
    const messages = [...event.messages];
    for (let at = 1; at < messages.length; at++) {
      if (messages[at].customType === CONTEXT && messages[at - 1].role === "user") {
        [messages[at - 1], messages[at]] = [messages[at], messages[at - 1]];
      }
    }
    return { messages };
  });

  // A killed kernel only closes stdin, and 0.74.2 would then leave a shell command running.
  pi.on("session_shutdown", (_event, ctx) => {
    if (!ctx.isIdle()) ctx.abort();
  });

  pi.on("project_trust", () => ({ trusted: config.trustFolder ? "yes" : "undecided" }));

  // An open notebook sits idle for hours, and warming the provider's cache is paid for.
  pi.on("cache_warming_decision", () => ({ action: "stop" }));
}
