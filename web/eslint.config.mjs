// Run from the top of the repository, which the patterns below are relative to.

import js from "@eslint/js";
import globals from "globals";

const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "write"];

export default [
  js.configs.recommended,
  {
    languageOptions: { ecmaVersion: 2022, globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["web/**"],
    rules: {
      "no-console": "error",
      "no-restricted-properties": [
        "error",
        ...MARKUP_SINKS.map((property) => ({ property, message: "Show text, never markup." })),
      ],
    },
  },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
