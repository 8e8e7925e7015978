import js from "@eslint/js";

// What the engine inside a JavaScript component provides, beyond the language.
const provided = ["console", "fetch", "TextDecoder", "TextEncoder", "URL"];

export default [
  js.configs.recommended,
  { languageOptions: { globals: Object.fromEntries(provided.map((name) => [name, "readonly"])) } },
];
