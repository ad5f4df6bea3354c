// Reads `todo.txt`: one story a line, and `x ` in front of those that are done.

// The version in these names is that of `contract` in ralph-plugin.toml.
/** @import { Reading, Request, Rewrite, Story } from "ralph:plugin/plan-format@1.1.0" */
/** @import { Manifest } from "ralph:plugin/types@1.1.0" */

const NAME = "__NAME__";
const DONE = /^x /;

// The build finds this object by its name.
export const planFormat = {
  /** @returns {Manifest} */
  describe() {
    return {
      name: NAME,
      version: "0.1.0",
      description: "__DESCRIPTION__",
      features: [],
      commands: [],
      env: [],
      settings: [],
      extras: [],
    };
  },

  locations() {
    return ["todo.txt"];
  },

  /**
   * @param {Request} request
   * @returns {Reading}
   */
  read(request) {
    const lines = linesOf(request);
    // ralph shows every plan to this plugin, so claim only what is surely yours.
    if (lines.length === 0 || !request.path.toLowerCase().endsWith("todo.txt")) {
      return { tag: "unrecognized" };
    }
    const plan = {
      format: "todo.txt",
      files: [request.path],
      stories: stories(request.path, lines),
      notes: [],
      references: [],
      warnings: [],
      extras: [],
    };
    return { tag: "plan", val: plan };
  },

  /**
   * @param {Request} request
   * @param {number} story
   * @param {boolean} done
   * @returns {Rewrite[]}
   */
  mark(request, story, done) {
    const lines = linesOf(request);
    const index = stories(request.path, lines)[story].line - 1;
    lines[index] = (done ? "x " : "") + lines[index].replace(DONE, "");
    return [{ path: request.path, text: lines.join("\n") }];
  },
};

/**
 * Each line keeps its carriage return, so that a mark changes no other byte.
 * @param {Request} request
 * @returns {string[]}
 */
function linesOf({ path, entries }) {
  const contents = entries.find((entry) => entry.path === path)?.contents;
  return contents?.tag === "file" ? contents.val.split("\n") : [];
}

/**
 * @param {string} path
 * @param {string[]} lines
 * @returns {Story[]}
 */
function stories(path, lines) {
  /** @type {Story[]} */
  const all = lines.map((line, index) => ({
    id: "",
    title: line.replace(DONE, "").trim(),
    description: "",
    criteria: [],
    state: DONE.test(line) ? { tag: "done" } : { tag: "open" },
    dependsOn: [],
    notes: [],
    path,
    line: index + 1,
    extras: [],
  }));
  return all.filter(({ title }) => title !== "");
}
