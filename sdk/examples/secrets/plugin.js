// Rejects a change that adds an API token or a private key, before ralph commits it.

import { changes, diff } from "ralph:plugin/workspace@1.0.0";

/** @import { Claim, Finding, Manifest, Report } from "ralph:plugin/verifier@1.0.0" */

/**
 * Only credentials with a fixed prefix: guessing from randomness would reject every lock file.
 * @type {[string, RegExp][]}
 */
const CREDENTIALS = [
  ["a private key", /-----BEGIN (?:[A-Z]+ )?PRIVATE KEY(?: BLOCK)?-----/],
  ["an AWS access key", /\b(?:AKIA|ASIA)[A-Z2-7]{16}\b/],
  ["a GitHub token", /\b(?:gh[oprsu]_[A-Za-z0-9]{36}|github_pat_\w{82})/],
  ["a Google API key", /\bAIza[\w-]{35}/],
  ["a model provider's API key", /\bsk-(?:ant|proj|svcacct)-[\w-]{40}/],
  ["a Slack token", /\bxox[abpr]-\d+-[A-Za-z0-9-]{20}/],
  ["a live Stripe key", /\b[rs]k_live_[A-Za-z0-9]{24}/],
];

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

/**
 * A finding names the kind and the place, never the secret: it goes into logs and the next prompt.
 * @param {string} path
 * @returns {Finding[]}
 */
function scan(path) {
  return [...addedLines(path)].flatMap(([line, text]) => {
    const found = CREDENTIALS.filter(([, pattern]) => pattern.test(text));
    return found.map(([kind]) => ({ message: `looks like ${kind}`, path, line }));
  });
}

// jco finds this object by the name of the interface.
export const verifier = {
  /** @returns {Manifest} */
  describe() {
    const help = "Files and folders that may hold sample credentials, such as tests/fixtures";
    return {
      name: "secrets",
      version: "1.0.0",
      description: "Rejects a change that adds an API token or a private key",
      features: [],
      commands: [],
      env: [],
      settings: [{ name: "allow", kind: "text-list", required: false, help }],
      extras: [],
    };
  },

  /**
   * @param {Claim} claim
   * @returns {Report}
   */
  check(claim) {
    /** @type {{ allow?: string[] }} */
    const { allow = [] } = JSON.parse(claim.settings);
    const allowed = allow.map((path) => path.replace(/\/*$/, "/"));
    let findings;
    try {
      findings = changes()
        .filter(({ kind }) => kind !== "deleted")
        .filter(({ path }) => !allowed.some((prefix) => `${path}/`.startsWith(prefix)))
        .flatMap(({ path }) => scan(path));
    } catch (error) {
      // The host throws a host-error as `payload`, but `check` may only fail with text.
      const { payload } = /** @type {{ payload?: { val: string } }} */ (error);
      throw `cannot read the change: ${payload?.val ?? error}`;
    }
    const clean = findings.length === 0;
    return {
      verdict: clean ? "pass" : "fail",
      summary: clean
        ? "The change adds no known kind of credential."
        : "Remove these credentials, and read them from the environment instead.",
      findings,
      warnings: [],
      assessments: [],
      extras: [],
    };
  },
};
