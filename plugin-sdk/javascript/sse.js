// Server-sent events, as model servers really send them.
//
// Bytes may be split anywhere. Beyond the standard, an `error:` line is an event named `error`, and
// an event that the stream ends on is still delivered.

/** One image in a reply can take several million. */
export const MAX_EVENT_CHARACTERS = 16 << 20;

export class Parser {
  #decoder = new TextDecoder();
  #line = "";
  #afterCarriageReturn = false;
  #name = "";
  #data;

  /** @returns {Array<{name: string, data: string}>} The events that these bytes complete. */
  feed(bytes) {
    let text = this.#decoder.decode(bytes, { stream: true });
    if (text === "") return [];
    if (this.#afterCarriageReturn && text.startsWith("\n")) text = text.slice(1);
    this.#afterCarriageReturn = text.endsWith("\r");
    return text.split(/\r\n|\r|\n/).flatMap((piece, index, pieces) => {
      this.#line += piece;
      if (this.#line.length + (this.#data?.length ?? 0) > MAX_EVENT_CHARACTERS) {
        throw new RangeError(`a streamed event is over ${MAX_EVENT_CHARACTERS} characters`);
      }
      return index < pieces.length - 1 ? this.#endLine() : [];
    });
  }

  /** The event that the stream ended on without a blank line, if any. It may be cut short. */
  finish() {
    return [...this.#endLine(), ...this.#endLine()];
  }

  #endLine() {
    const line = this.#line;
    this.#line = "";
    if (line === "") {
      const events = this.#data === undefined ? [] : [{ name: this.#name, data: this.#data }];
      this.#name = "";
      this.#data = undefined;
      return events;
    }
    const [field] = line.split(":", 1);
    const value = line.slice(field.length + 1).replace(/^ /, "");
    if (field === "error") return [{ name: "error", data: value }];
    if (field === "event") this.#name = value;
    if (field === "data") this.#data = this.#data === undefined ? value : `${this.#data}\n${value}`;
    return [];
  }
}
