// pi checks a call's arguments before the kernel sees them. This does what `tools/arguments.py` does.

const IS = {
  array: Array.isArray,
  object: (value) => value?.constructor === Object,
  boolean: (value) => typeof value === "boolean",
};

// Returns the arguments with each alias renamed, and each value in the type that the tool wants.
export function asMeant(given, { parameters, aliases = {} }) {
  const entries = Object.entries(given ?? {}).map(([key, value]) => {
    const shouldRename = Object.hasOwn(aliases, key) && !(aliases[key] in given);
    const name = shouldRename ? aliases[key] : key;
    return [name, asKind(value, parameters.properties?.[name] ?? {})];
  });
  return Object.fromEntries(entries);
}

// Parses a string where the schema wants an array, object or boolean. For an array, plain text is one item.
function asKind(value, wanted) {
  const kind = wanted.$ref ? "object" : wanted.type;
  if (typeof value !== "string" || !Object.hasOwn(IS, kind)) return value;
  try {
    const parsed = JSON.parse(value);
    if (IS[kind](parsed)) return parsed;
  } catch {
    // It is plain text.
  }
  return kind === "array" ? [value] : value;
}
