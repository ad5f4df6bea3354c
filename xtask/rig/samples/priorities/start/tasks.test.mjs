import assert from "node:assert/strict";
import test from "node:test";
import { addTask } from "./tasks.mjs";

test("a task is added", () => {
  assert.equal(addTask([], "Shop")[0].title, "Shop");
});
