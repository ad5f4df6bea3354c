import js from "@eslint/js";

export default [{ ignores: ["sdk"] }, js.configs.recommended];
