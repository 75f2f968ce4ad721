// A conversation as every provider accepts it. The session file is left as it is.

const MAX_PIXELS = 8000;
const MASKED = /\*\*\*|\[redacted\]/;

const text = (words) => ({ type: "text", text: words });
const partsOf = ({ content }) => (typeof content === "string" ? [text(content)] : (content ?? []));
const callsTools = (message) => partsOf(message).some((part) => part.type === "toolCall");

// Returns the stored messages to send, joined or padded so that roles alternate.
// Mistral and strict chat templates refuse a user after a user or a tool.
export function forTheModel(stored, contextType, model, withoutTools) {
  const lastPrompt = stored.findLastIndex((message) => message.role === "user");
  const messages = [];
  for (const [at, each] of stored.entries()) {
    const message = cleaned(each, at < lastPrompt, withoutTools);
    const last = messages.at(-1);
    if (!message) continue;
    if (message.role === "custom" && last?.role === "user") {
      // pi stores our context after the prompt. Models do better when the question comes last.
      const pair = message.customType === contextType ? [message, last] : [last, message];
      last.content = joined(pair);
    } else if (message.role === "assistant" && last?.role === "assistant" && !callsTools(last)) {
      last.content = [...last.content, ...message.content];
    } else {
      const fromUser = !["assistant", "toolResult"].includes(message.role);
      if (fromUser && last && (last.role !== "assistant" || callsTools(last))) {
        messages.push(fromTheModel(last.role === "user" ? "(No answer.)" : "OK.", model));
      }
      messages.push(message);
    }
  }
  return messages;
}

// Returns a message without the parts that a provider would refuse, or null to leave it out.
// `isPast` is true for a message from before the latest prompt.
function cleaned(message, isPast, withoutTools) {
  if (message.excludeFromContext || (withoutTools && message.role === "toolResult")) return null;
  if (message.content === undefined) return message;
  let content = partsOf(message).map((part) => (isHuge(part) ? text("(Image too large.)") : part));
  if (message.role !== "assistant") return { ...message, content };
  content = content.map((part) => (part.type === "toolCall" ? { ...part, arguments: wellFormed(part.arguments) } : part));
  // A thinking block that lost a secret no longer fits its signature.
  content = content.filter(
    (part) => !(isPast && part.type === "thinking" && MASKED.test(part.thinking + part.thinkingSignature)),
  );
  if (withoutTools) content = content.flatMap((part) => (part.type === "toolCall" ? asWords(part) : part));
  const saysSomething = content.some((part) => part.type === "toolCall" || part.text?.trim());
  const failed = ["error", "aborted"].includes(message.stopReason);
  return saysSomething && !failed ? { ...message, content } : null;
}

// Anthropic refuses a request that holds half a surrogate pair, and pi mends only those in text.
function wellFormed(value) {
  if (typeof value === "string") return value.toWellFormed();
  if (Array.isArray(value)) return value.map(wellFormed);
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key.toWellFormed(), wellFormed(each)]));
}

// For a request with no tools: a typed answer becomes text, and any other call is dropped.
function asWords(call) {
  return call.name === "answer" ? [text(JSON.stringify(call.arguments?.value ?? call.arguments))] : [];
}

// Returns the messages' content with all text in one part,
// because some servers turn each part into a message of its own.
function joined(messages) {
  const parts = messages.flatMap(partsOf);
  const words = parts.filter((part) => part.type === "text").map((part) => part.text);
  return [text(words.join("\n\n")), ...parts.filter((part) => part.type !== "text")];
}

// Whether a part is a PNG too large to send, going by the width and height in its header.
// New images are scaled in Python, so this is for those in an older conversation.
function isHuge(part) {
  if (part.type !== "image" || part.mimeType !== "image/png") return false;
  const header = Buffer.from(part.data.slice(0, 32), "base64");
  return header.length === 24 && Math.max(header.readUInt32BE(16), header.readUInt32BE(20)) > MAX_PIXELS;
}

// Makes up an assistant's message that says these words and cost nothing.
export function fromTheModel(words, { api, provider, id } = {}) {
  const nothing = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...nothing, totalTokens: 0, cost: { ...nothing, total: 0 } };
  const content = [text(words)];
  return { role: "assistant", content, api, provider, model: id, usage, stopReason: "stop", timestamp: 0 };
}
