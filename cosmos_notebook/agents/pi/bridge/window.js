// Fits a conversation into a small context. pi's compaction needs more room than these have, and
// Ollama would cut the request without a word.

const TOKENS_PER_IMAGE = 800;
const SHORTEST_RESULT = 200;

// No tokenizer is at hand, so this errs on the high side.
function tokensIn(value) {
  if (typeof value === "string") return value.match(/[A-Za-z]{1,6}|\d|\n|[^\w\s]{1,2}/g)?.length ?? 0;
  if (value?.type === "image") return TOKENS_PER_IMAGE;
  if (Array.isArray(value)) return value.reduce((sum, item) => sum + tokensIn(item), 0);
  const said = value.content ?? value.text ?? value.thinking ?? value.summary ?? value.output;
  return 4 + tokensIn(said ?? JSON.stringify(value.arguments ?? ""));
}

// Leaves out the oldest turns, and then cuts tool results. `fit` is missing if that is not enough.
export function fitted(messages, system, tools, window) {
  const offered = tools.map(({ name, description, parameters }) => [name, description, parameters]);
  const fixed = tokensIn(system) + tokensIn(JSON.stringify(offered));
  const roomToAnswer = Math.min(4096, window / 5);
  const limit = window - roomToAnswer;
  const starts = [...messages.keys()].filter((at) => at === 0 || messages[at].role === "user");
  const turns = starts.map((start, at) => messages.slice(start, starts[at + 1]));
  const leftOut = countToLeaveOut(turns, limit - fixed);
  const kept = turns.slice(leftOut).flat();
  let fit = kept;
  let cut = false;
  const tooLong = () => fixed + tokensIn(fit) > limit;
  for (let length = 2 * window; tooLong() && length >= SHORTEST_RESULT; length = Math.floor(length * 0.7)) {
    fit = kept.map((message) => shortened(message, length));
    cut = true;
  }
  return { fit: tooLong() ? undefined : fit, tokens: fixed + tokensIn(fit), leftOut, cut };
}

// How many of the oldest turns must go for the rest to fit in `room` tokens. The last always stays.
function countToLeaveOut(turns, room) {
  let tokens = 0;
  const newestTooMany = turns.findLastIndex((turn) => {
    tokens += tokensIn(turn);
    return tokens > room;
  });
  return Math.max(0, Math.min(newestTooMany + 1, turns.length - 1));
}

// Cuts the middle out of each text of a tool's result that is over `length` characters.
function shortened(message, length) {
  if (message.role !== "toolResult") return message;
  const cut = (text) => `${text.slice(0, length / 2)}\n… cut to fit …\n${text.slice(-length / 2)}`.toWellFormed();
  const content = message.content.map((part) => (part.text?.length > length ? { ...part, text: cut(part.text) } : part));
  return { ...message, content };
}
