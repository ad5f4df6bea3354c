import assert from "node:assert/strict";
import test from "node:test";
import { addTask } from "./tasks.mjs";

test("a new task has medium priority", () => {
  assert.equal(addTask([], "Shop")[0].priority, "medium");
});
