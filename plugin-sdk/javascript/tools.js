// Makes tools of plain objects.

import { log } from "./log.js";

/**
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} description The model chooses tools by it.
 * @property {object} [schema] A JSON Schema for the arguments, which the host checks.
 * @property {boolean} [readOnly] True when calling it twice does no harm.
 * @property {(args: object) => unknown} run May be async. It returns text, a `Media`, or anything
 *   that JSON can hold. The model reads what it throws, so that should say what to do differently.
 */

/**
 * Makes the value that `plugin.js` must export as `tools`.
 *
 * @param {Tool[]} tools
 */
export function toolbox(tools) {
  const described = tools.map(describe);
  return {
    listTools: () => described,
    async callTool(name, json) {
      try {
        const tool = tools.find((it) => it.name === name);
        if (!tool) throw new Error(`this plugin has no tool named \`${name}\``);
        return contents(await tool.run(JSON.parse(json)));
      } catch (error) {
        // The bindings turn a `payload` into the call's error; the host's own errors carry one too.
        const payload = String(error?.payload ?? error?.message ?? error);
        log("error", `${payload}\n${error?.stack ?? ""}`.trim());
        throw Object.assign(new Error(payload), { payload });
      }
    },
  };
}

/** An image or other file for a tool to return, such as `new Media("image/png", bytes)`. */
export class Media {
  constructor(mediaType, bytes) {
    this.mediaType = mediaType;
    this.source = { tag: "data", val: new Uint8Array(bytes) };
  }
}

function describe({ name, description, schema, readOnly = false, run }) {
  if (!name || !description || typeof run !== "function") {
    throw new TypeError(`give the tool \`${name}\` a name, a description and a \`run\` function`);
  }
  // Several providers refuse an object without `properties`.
  const inputSchema = JSON.stringify({ type: "object", properties: {}, ...schema });
  return { name, description, inputSchema, readOnly, extra: "{}" };
}

function contents(value) {
  if (typeof value === "string") return [{ tag: "text", val: value }];
  if (value instanceof Media) return [{ tag: "media", val: value }];
  if (Array.isArray(value) && value.some((item) => item instanceof Media)) {
    return value.flatMap(contents);
  }
  return [{ tag: "json", val: JSON.stringify(value) ?? "null" }];
}
