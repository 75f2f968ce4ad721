// What pi cannot say in a request, written into each provider's own form of it.

const PATCHES = {
  "openai-completions"(body, { format, room }) {
    // pi sends a tool's images as the user's, straight after the result.
    body.messages = body.messages.flatMap((message, at) =>
      message.role === "user" && body.messages[at - 1]?.role === "tool"
        ? [{ role: "assistant", content: "OK." }, message]
        : message,
    );
    if (format) body.response_format = { type: "json_schema", json_schema: { name: "answer", schema: format } };
    if (room > 0 && body.max_tokens) body.max_tokens = Math.min(body.max_tokens, room);
  },

  "anthropic-messages"(body, { format, tools = [] }) {
    // pi 0.74.2 keeps only a schema's properties, and so loses the definitions that they refer to.
    for (const sent of body.tools ?? []) {
      sent.input_schema = tools.find((tool) => tool.name === sent.name)?.parameters ?? sent.input_schema;
    }
    if (format) body.output_config = { ...body.output_config, format: { type: "json_schema", schema: format } };
  },

  "openai-responses"(body, { format }) {
    if (!format) return;
    body.text = { ...body.text, format: { type: "json_schema", name: "answer", schema: format, strict: false } };
  },
};

export function patched(body, model, wanted) {
  PATCHES[model?.api]?.(body, wanted);
  return body;
}
