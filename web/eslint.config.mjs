// Run from the top of the repository, which the patterns below are relative to.

import { dirname, relative, resolve, sep } from "node:path";
import js from "@eslint/js";
import globals from "globals";

const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "write"];

/** The folders of web/. Each may import only from itself and those before it. */
const LAYERS = [
  "base",
  "model",
  "analysis",
  "state",
  "client",
  "actions",
  "widgets",
  "views",
  "main.js",
];

/** @param {string} path */
const layerOf = (path) => LAYERS.indexOf(relative("web", path).split(sep)[0]);

/** It reads the text, so that the types that JSDoc imports are held to the layers too. */
const oneWayImports = {
  create: (context) => ({
    Program() {
      const { filename, sourceCode } = context;
      for (const { 1: target, index } of sourceCode.text.matchAll(/\bfrom "(\.[^"]+)"/g)) {
        const layer = layerOf(resolve(dirname(filename), target));
        if (layer >= 0 && layer <= layerOf(filename)) continue;
        const message = `Imports run one way: ${LAYERS.join(" < ")}.`;
        context.report({ loc: sourceCode.getLocFromIndex(index), message });
      }
    },
  }),
};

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
    files: ["web/**/*.js"],
    plugins: { liveflame: { rules: { "one-way-imports": oneWayImports } } },
    rules: {
      "liveflame/one-way-imports": "error",
      "no-console": "error",
      "no-restricted-properties": [
        "error",
        ...MARKUP_SINKS.map((property) => ({ property, message: "Show text, never markup." })),
      ],
    },
  },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
