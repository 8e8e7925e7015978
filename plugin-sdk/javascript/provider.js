// Makes a provider adapter: a request into bytes, and bytes into deltas.

import { failure, statusFailure } from "./deltas.js";
import { Parser } from "./sse.js";

/** Enough for any provider's explanation, and not for a proxy's whole error page. */
const MAX_ERROR_BYTES = 4096;

/**
 * Makes the value that `plugin.js` must export as `provider`. `encode` returns an HTTP request and
 * the `Decoder` for its response; what it throws becomes the request's failure.
 */
export function adapter({ description, encode, samples = [] }) {
  return {
    Decoder,
    describe: () => description,
    samples: () => samples,
    encode(request) {
      try {
        return encode(request);
      } catch (error) {
        // The bindings turn a `payload` into the error result; anything else thrown would trap.
        const payload = failure("other", String(error?.message ?? error)).val;
        throw Object.assign(new Error(payload.message), { payload });
      }
    },
  };
}

/**
 * Hands each event of a stream to `readEvent`, which yields deltas, and the body of an error to
 * `readError`. For a response that is not an event stream, extend it and override `feed` and `finish`.
 */
export class Decoder {
  #readEvent;
  #readError;
  #parser = new Parser();
  #errorStatus;
  #errorBody = [];

  constructor(readEvent, readError = statusFailure) {
    this.#readEvent = readEvent;
    this.#readError = readError;
  }

  start(status) {
    if (status < 200 || status >= 300) this.#errorStatus = status;
  }

  feed(bytes) {
    if (this.#errorStatus === undefined) return this.#deltas(() => this.#parser.feed(bytes));
    this.#errorBody.push(...bytes.subarray(0, MAX_ERROR_BYTES - this.#errorBody.length));
    return [];
  }

  finish() {
    if (this.#errorStatus === undefined) return this.#deltas(() => this.#parser.finish());
    const body = new TextDecoder().decode(Uint8Array.from(this.#errorBody));
    return [this.#readError(this.#errorStatus, body)];
  }

  #deltas(events) {
    const deltas = [];
    try {
      for (const event of events()) deltas.push(...this.#readEvent(event));
    } catch (error) {
      deltas.push(failure("other", `cannot read the response: ${error}`));
    }
    return deltas;
  }
}

/** A provider that takes its key as a bearer token. */
export function description(defaultBaseUrl, keyVariable, chatModels = []) {
  return {
    defaultBaseUrl,
    keyVariable,
    credential: { header: "authorization", prefix: "Bearer " },
    models: chatModels.map((id) => ({ name: id, aliases: [], id, kind: "chat", options: "{}" })),
    batch: { inputs: 16 },
    extra: "{}",
  };
}

export function jsonRequest(path, body) {
  const headers = [["content-type", "application/json"]];
  return { path, headers, body: new TextEncoder().encode(JSON.stringify(body)) };
}

/** One user message, answered with status 200 and an event stream. */
export function streamSample(name, model, prompt, body) {
  const messages = [{ role: "user", parts: [{ content: { tag: "text", val: prompt } }] }];
  const task = { tag: "chat", val: { messages, tools: [] } };
  return {
    name,
    request: { endpoint: "", model, task, options: "{}" },
    status: 200,
    headers: [["content-type", "text/event-stream"]],
    body: new TextEncoder().encode(body),
  };
}
