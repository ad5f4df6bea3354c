// Tells ralph how to start an agent, and what its output means.

// The version in these names is that of `contract` in ralph-plugin.toml.
/** @import { Channel, Conclusion, Event, Exit, Request } from "ralph:plugin/adapter@1.0.0" */
/** @import { Command, Manifest } from "ralph:plugin/types@1.0.0" */

const NAME = "__NAME__";
const PROGRAM = NAME;

/** Reads what the agent prints in one turn. */
class Parser {
  stdout = "";
  lastError = "";

  /** @param {Request} request */
  constructor(request) {
    this.prompt = request.prompt.trim();
  }

  /**
   * @param {Channel} channel
   * @param {string[]} lines
   * @returns {Event[]}
   */
  feed(channel, lines) {
    /** @type {Event[]} */
    const events = [];
    for (const line of lines) {
      if (channel === "stdout") {
        this.stdout += `${line}\n`;
        events.push({ tag: "text", val: `${line}\n` });
      } else if (line.trim()) {
        this.lastError = line;
        events.push({ tag: "notice", val: line });
      }
    }
    return events;
  }

  /**
   * @param {Exit} exit
   * @returns {Conclusion}
   */
  finish({ status }) {
    if (status.tag !== "code" || status.val !== 0) {
      // With `rate-limited`, `unauthorized` and the other outcomes, ralph can wait or stop.
      const message = `${PROGRAM} failed. ${this.lastError}`.trim();
      return { outcome: { tag: "failed" }, message, events: [], extras: [] };
    }
    // ralph looks for a claim in this message, so keep out all but the agent's own words.
    const message = this.stdout.replace(this.prompt, "").trim();
    return { outcome: { tag: "finished" }, message, events: [], extras: [] };
  }
}

// The build finds this object by its name.
export const adapter = {
  Parser,

  /** @returns {Manifest} */
  describe() {
    return {
      name: NAME,
      version: "0.1.0",
      description: "__DESCRIPTION__",
      features: [],
      // ralph starts only the commands that are declared here.
      commands: [[PROGRAM]],
      env: [],
      settings: [],
      agent: {
        program: PROGRAM,
        versionArgs: ["--version"],
        installHint: `put \`${PROGRAM}\` on your PATH`,
        loginHint: `log in to \`${PROGRAM}\``,
      },
      extras: [],
    };
  },

  /**
   * @param {Request} request
   * @returns {Command}
   */
  buildCommand({ model, args, prompt }) {
    // Add the flags that make your agent work without asking for approval.
    return {
      program: PROGRAM,
      args: [...(model ? ["--model", model] : []), ...args],
      env: [],
      stdin: prompt,
      files: [],
      collect: [],
      extras: [],
    };
  },
};
