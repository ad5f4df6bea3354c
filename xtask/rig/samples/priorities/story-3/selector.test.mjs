import assert from "node:assert/strict";
import test from "node:test";
import { selector } from "./selector.mjs";

test("the current priority is selected", () => {
  assert.match(selector({ priority: "low" }), /<option selected>low/);
});
