// Short ways to make the pieces of a reply. `wit/provider.wit` documents each.

const FINISH_REASONS = new Map([
  ["stop", "stop"],
  ["length", "length"],
  ["tool_calls", "tool-calls"],
  ["content_filter", "filtered"],
]);

export function text(piece) {
  return { tag: "text", val: piece };
}

export function reasoning(piece) {
  return { tag: "reasoning", val: piece };
}

/** Opens the next tool call. Calls are numbered from 0 in the order they open. */
export function toolCall(name, id) {
  return { tag: "tool-call", val: { id, name } };
}

export function toolArguments(call, piece) {
  return { tag: "tool-arguments", val: { call, text: piece } };
}

/** The totals so far. `cached` is part of the input, and `reasoned` of the output. */
export function usage(input, output, cached, reasoned) {
  const val = {
    inputTokens: BigInt(input ?? 0),
    outputTokens: BigInt(output ?? 0),
    cachedInputTokens: BigInt(cached ?? 0),
    reasoningTokens: BigInt(reasoned ?? 0),
  };
  return { tag: "usage", val };
}

export function embedding(index, vector) {
  return { tag: "embedding", val: { index, vector: Float32Array.from(vector) } };
}

/** Says that the reply is whole. `reason` is in OpenAI's words, such as `stop` or `length`. */
export function finish(reason) {
  const tag = FINISH_REASONS.get(reason);
  return { tag: "finish", val: tag ? { tag } : { tag: "other", val: reason } };
}

/** @param {"retry" | "auth" | "quota" | "context-too-long" | "filtered" | "other"} kind */
export function failure(kind, message) {
  return { tag: "failure", val: { kind: { tag: kind }, message } };
}

/** The failure that an HTTP status usually means. */
export function statusFailure(status, body) {
  let kind = "other";
  if (status === 401 || status === 403) kind = "auth";
  else if (status === 402) kind = "quota";
  else if (status === 408 || status === 429 || status >= 500) kind = "retry";
  return failure(kind, `status ${status}: ${body}`);
}
