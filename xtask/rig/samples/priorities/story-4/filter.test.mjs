import assert from "node:assert/strict";
import test from "node:test";
import { withPriority } from "./filter.mjs";

test("other priorities are left out", () => {
  const tasks = [{ priority: "high" }, { priority: "low" }];
  assert.deepEqual(withPriority(tasks, "low"), [{ priority: "low" }]);
});
