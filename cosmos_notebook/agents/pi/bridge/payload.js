// What pi cannot say in a request, written into each provider's own form of it.

import { forClaude } from "./schemas.js";

function responses(body, { format }) {
  if (!format) return;
  body.text = { ...body.text, format: { type: "json_schema", name: "answer", schema: format, strict: false } };
}

function gemini(body, { format }) {
  if (format) body.config = { ...body.config, responseMimeType: "application/json", responseJsonSchema: format };
}

// By API. Each changes a request's body in place. `format` is the schema of a typed answer,
// and `room` the tokens that a small context has left for the answer.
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
    const schema = format && forClaude(format);
    if (schema) body.output_config = { ...body.output_config, format: { type: "json_schema", schema } };
  },

  "bedrock-converse-stream"(body, { format }) {
    const schema = format && forClaude(format);
    if (!schema) return;
    const structure = { jsonSchema: { name: "answer", schema: JSON.stringify(schema) } };
    body.outputConfig = { ...body.outputConfig, textFormat: { type: "json_schema", structure } };
  },

  "mistral-conversations"(body, { format }) {
    if (format) body.responseFormat = { type: "json_schema", jsonSchema: { name: "answer", schemaDefinition: format } };
  },

  "openai-responses": responses,
  "azure-openai-responses": responses,
  "openai-codex-responses": responses,
  "google-generative-ai": gemini,
  "google-vertex": gemini,
};

export function patched(body, model, wanted) {
  PATCHES[model?.api]?.(body, wanted);
  return body;
}
