import assert from "node:assert/strict";
import test from "node:test";
import { badge } from "./badge.mjs";

test("high priority is red", () => {
  assert.equal(badge({ priority: "high" }), '<span class="red">high</span>');
});
