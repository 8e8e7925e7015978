// An adapter for a chat server that streams as OpenAI does. The host sends the request and adds
// the key; `.pooka/wit/provider.wit` documents each type.
//
// It carries text alone: the model is offered no tools and shown no images.

import * as deltas from "./.pooka/javascript/deltas.js";
import { manifest } from "./.pooka/javascript/manifest.js";
import * as kit from "./.pooka/javascript/provider.js";

/** Options that are not for the server, or that it refuses in a request without tools. */
const UNSENT_OPTIONS = ["adapter", "tool_choice", "parallel_tool_calls"];

const SAMPLE_REPLY = `data: {"choices":[{"delta":{"content":"你好"}}]}

data: {"choices":[{"delta":{},"finish_reason":"stop"}]}

data: {"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":1}}

data: [DONE]

`;

export const metadata = manifest({
  name: "{{name}}",
  version: "0.1.0",
  description: "An adapter for an OpenAI-style chat server",
});

export const provider = kit.adapter({
  description: kit.description("https://api.example.com/v1", "EXAMPLE_API_KEY"),
  encode,
  samples: [kit.streamSample("text", "example", "Say hello in Chinese.", SAMPLE_REPLY)],
});

function encode({ model, task, options }) {
  if (task.tag !== "chat") throw new Error("this adapter serves only chat models");
  const body = {
    ...JSON.parse(options),
    model,
    messages: task.val.messages.map(encodeMessage),
    stream: true,
    stream_options: { include_usage: true },
  };
  for (const option of UNSENT_OPTIONS) delete body[option];
  return [kit.jsonRequest("chat/completions", body), new kit.Decoder(readEvent)];
}

function encodeMessage({ role, parts }) {
  const texts = parts.flatMap(({ content }) => {
    if (content.tag === "text") return [content.val];
    return content.tag === "tool-result" ? [content.val.text] : [];
  });
  return { role: role === "tool" ? "user" : role, content: texts.join("\n") };
}

function* readEvent({ name, data }) {
  if (data === "[DONE]") return;
  const { error, choices, usage } = name === "error" ? { error: true } : JSON.parse(data);
  if (error) {
    yield deltas.failure("other", data);
    return;
  }
  const choice = choices?.[0];
  if (choice?.delta?.content) yield deltas.text(choice.delta.content);
  if (usage) yield deltas.usage(usage.prompt_tokens, usage.completion_tokens);
  if (choice?.finish_reason) yield deltas.finish(choice.finish_reason);
}
