// Judges the agent's claim that its work is done.

// The version in these names is that of `contract` in ralph-plugin.toml.
import { changes, diff } from "ralph:plugin/workspace@1.0.0";

/** @import { Claim, Manifest, Report } from "ralph:plugin/verifier@1.0.0" */

const NAME = "__NAME__";

// The build finds this object by its name.
export const verifier = {
  /** @returns {Manifest} */
  describe() {
    const help = "The text to reject, in place of TODO";
    return {
      name: NAME,
      version: "0.1.0",
      description: "__DESCRIPTION__",
      features: [],
      commands: [],
      env: [],
      settings: [{ name: "marker", kind: "text", required: false, help }],
      extras: [],
    };
  },

  /**
   * @param {Claim} claim
   * @returns {Report}
   */
  check(claim) {
    try {
      return judge(JSON.parse(claim.settings).marker ?? "TODO");
    } catch (error) {
      // ralph throws a host-error as `payload`, but `check` may only fail with text.
      const { payload } = /** @type {{ payload?: { val: string } }} */ (error);
      throw `${payload?.val ?? error}`;
    }
  },
};

/**
 * @param {string} marker
 * @returns {Report}
 */
function judge(marker) {
  const findings = changes().flatMap(({ path }) =>
    [...addedLines(path)]
      .filter(([, text]) => text.includes(marker))
      .map(([line]) => ({ message: `adds a ${marker}`, path, line })),
  );
  const clean = findings.length === 0;
  return {
    verdict: clean ? "pass" : "fail",
    // The agent reads a rejection in its next prompt, so say what to do.
    summary: clean ? `The change adds no ${marker}.` : `Finish each ${marker}, then remove it.`,
    findings,
    warnings: [],
    assessments: [],
    extras: [],
  };
}

/**
 * The lines that the change added to one file, with their numbers.
 * @param {string} path
 * @returns {Generator<[number, string]>}
 */
function* addedLines(path) {
  // 0 until the first hunk, so that the `+++` header is not taken for text.
  let next = 0;
  for (const line of diff([path]).split("\n")) {
    const hunk = /^@@ -\S+ \+(\d+)/.exec(line);
    if (hunk) next = Number(hunk[1]);
    else if (next > 0 && line.startsWith("+")) yield [next++, line.slice(1)];
    else if (next > 0 && line.startsWith(" ")) next++;
  }
}
