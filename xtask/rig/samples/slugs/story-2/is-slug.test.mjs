import assert from "node:assert/strict";
import test from "node:test";
import { isSlug } from "./is-slug.mjs";

test("two hyphens in a row are refused", () => {
  assert.deepEqual(["a-b", "a--b"].map(isSlug), [true, false]);
});
