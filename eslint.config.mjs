import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv/", ".tools/", "dist/"] },
  js.configs.recommended,
  { files: ["**/*.mjs"], languageOptions: { globals: globals.node } },
  { files: ["js/page/*.js"], languageOptions: { globals: globals.browser, sourceType: "script" } },
];
