import js from "@eslint/js";

export default [{ ignores: ["bindings"] }, js.configs.recommended];
