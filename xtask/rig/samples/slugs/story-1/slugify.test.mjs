import assert from "node:assert/strict";
import test from "node:test";
import { slugify } from "./slugify.mjs";

test("words are joined by hyphens", () => {
  assert.equal(slugify("Hello, World!"), "hello-world");
});
