// A schema as Claude's structured output takes it. We check the whole of it on the answer anyway.

const KEPT = new Set(["type", "title", "description", "enum", "const", "required", "$ref", "additionalProperties"]);
const LISTS = new Set(["anyOf", "oneOf", "allOf"]);
const NAMED = new Set(["properties", "$defs"]);
const TYPED = ["type", "$ref", "enum", "const", ...LISTS];

class Inexpressible extends Error {}

// Returns the narrowed schema, or undefined if it has an open object or an untyped value.
// Closing those would empty them.
export function forClaude(schema) {
  try {
    return narrowed(schema);
  } catch (error) {
    if (error instanceof Inexpressible) return undefined;
    throw error;
  }
}

// Keeps the keywords that Claude takes, and moves the others into the description.
function narrowed(node) {
  const isOpen = node.type === "object" && node.additionalProperties !== false;
  if (isOpen || node.prefixItems || !TYPED.some((key) => node[key] !== undefined)) throw new Inexpressible();
  const taken = {};
  const described = {};
  for (const [key, value] of Object.entries(node)) {
    if (KEPT.has(key)) taken[key] = value;
    else if (key === "items") taken.items = narrowed(value);
    else if (LISTS.has(key)) taken[key === "oneOf" ? "anyOf" : key] = value.map(narrowed);
    else if (NAMED.has(key)) taken[key] = eachNarrowed(value);
    else described[key] = value;
  }
  if (Object.keys(described).length && !taken.$ref) {
    taken.description = `${taken.description ?? ""} ${JSON.stringify(described)}`.trim();
  }
  return taken;
}

function eachNarrowed(named) {
  return Object.fromEntries(Object.entries(named).map(([name, node]) => [name, narrowed(node)]));
}
