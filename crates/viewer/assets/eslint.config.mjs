import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  ...typescript.configs.strictTypeChecked.map((config) => ({ ...config, files: ["**/*.js"] })),
  {
    files: ["**/*.js"],
    languageOptions: { parserOptions: { projectService: true } },
    // The type checker knows the browser's names.
    rules: { "no-undef": "off" },
  },
];
