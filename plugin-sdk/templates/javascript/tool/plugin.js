// A plugin with one tool. The model sees each tool's description and schema.

import { manifest } from "./.pooka/javascript/manifest.js";
import { toolbox } from "./.pooka/javascript/tools.js";

// Ask for capabilities here, as in `http: ["https://example.com"], keyValue: true`.
export const metadata = manifest({
  name: "{{name}}",
  version: "0.1.0",
  description: "Greets people by name",
});

const greet = {
  name: "{{ident}}_greet",
  description: "Greets someone by name.",
  readOnly: true,
  schema: {
    properties: { name: { type: "string", description: "Who to greet." } },
    required: ["name"],
  },
  run: ({ name }) => `Hello, ${name}!`,
};

export const tools = toolbox([greet]);
