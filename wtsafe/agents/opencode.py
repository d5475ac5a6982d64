"""The plugin through which OpenCode, which has no command hooks, asks `wtsafe hook opencode`."""

import json

VERSION = 2  # format 1 is loaded by OpenCode 1 alone

# OpenCode 1 calls `server`, and OpenCode 2 calls `setup`.
_PLUGIN = """\
// wtsafe plugin, format {version}. Written by `wtsafe agents install opencode`; edits will be lost.
import { spawnSync } from "node:child_process";

const COMMAND = {command};
const SHELLS = ["bash", "shell"];
const TOOLS = [...SHELLS, "write", "edit", "multiedit", "apply_patch", "patch"];

function ask(payload) {
  try {
    const options = { input: JSON.stringify(payload), encoding: "utf8", timeout: 10000 };
    return JSON.parse(spawnSync(COMMAND[0], COMMAND.slice(1), options).stdout) ?? {};
  } catch {
    return {}; // A handler that fails must not block the agent.
  }
}

function handlers(directory, parentOf) {
  const environments = new Map();

  // A sub-agent has a session of its own, and works in its parent's trees.
  async function topSession(id) {
    try {
      const parent = await parentOf(id);
      return parent ? await topSession(parent) : id;
    } catch {
      return undefined;
    }
  }

  return {
    async before(tool, session, args) {
      if (!TOOLS.includes(tool)) return;
      const answer = ask({ input: { tool }, output: { args }, directory, session_id: await topSession(session) });
      if (answer.decision === "deny") throw new Error(answer.reason);
    },
    async after(tool, session) {
      if (!SHELLS.includes(tool)) return "";
      const payload = { hook_event_name: "tool.execute.after", directory, session_id: await topSession(session) };
      return ask(payload).hookSpecificOutput?.additionalContext ?? "";
    },
    environment(cwd) {
      const known = environments.get(cwd);
      if (known && Date.now() - known.time < 60000) return known.env;
      const env = ask({ hook_event_name: "shell.env", cwd }).env ?? {};
      environments.set(cwd, { env, time: Date.now() });
      return env;
    },
  };
}

export default {
  id: "wtsafe",

  async server({ directory, client }) {
    const wtsafe = handlers(directory, async (id) => (await client.session.get({ path: { id } })).data.parentID);
    return {
      "tool.execute.before": (input, output) => wtsafe.before(input.tool, input.sessionID, output.args),
      "tool.execute.after": async (input, output) => {
        const told = await wtsafe.after(input.tool, input.sessionID);
        if (told) output.output += `\\n\\n${told}`;
      },
      "shell.env": async (input, output) => {
        Object.assign(output.env, wtsafe.environment(input.cwd));
      },
    };
  },

  async setup(context) {
    if (!context.tool?.hook) return; // OpenCode 1 calls this too
    const parentOf = async (sessionID) => (await context.session.get({ sessionID })).parentID;
    const wtsafe = handlers(context.location.directory, parentOf);
    await context.tool.hook("execute.before", (call) => wtsafe.before(call.tool, call.sessionID, call.input));
    await context.tool.hook("execute.after", async (call) => {
      const told = await wtsafe.after(call.tool, call.sessionID);
      if (!told || call.status !== "completed") return;
      const content = call.result.content ?? [];
      const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
      call.result = { ...call.result, content: [...parts, { type: "text", text: told }] };
    });
    await context.shell.hook("create.before", (shell) => {
      Object.assign(shell.env, wtsafe.environment(shell.cwd));
    });
  },
};
"""


def plugin(command: list[str]) -> str:
    return _PLUGIN.replace("{version}", str(VERSION)).replace("{command}", json.dumps(command))
