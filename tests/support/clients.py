"""The real agent tools, pinned, each run against the scripted model with no way out.

A client gets an empty environment, the test's scratch HOME, a dummy key, and a network namespace that has
only loopback. Where that can't be had, the test fails.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from tests.support import processes, tools
from tests.support.model_server import ModelServer

PACKAGES = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.3",
    "gemini": "@google/gemini-cli@0.72.0",
    "opencode": "opencode-ai@1.19.5",
    "opencode2": "@opencode/cli@2.2.5",
}
PORT = 8399  # always free, in a namespace of its own
URL = f"http://127.0.0.1:{PORT}"
SECONDS = 240


def shell_call(tool, script):
    """How the model asks this tool to run a command."""
    return {
        "claude": ["Bash", {"command": script}],
        "codex": ["exec_command", {"cmd": script, "login": False}],
        "gemini": ["run_shell_command", {"command": script}],
        "opencode": ["bash", {"command": script, "description": "a step"}],
        "opencode2": ["shell", {"command": script}],
    }[tool]


def drive(tool, cwd, script, *options, prefix=()):
    """Run one session, prompted with the script's first cue. Returns all that the model heard, by cue."""
    home = Path(os.environ["HOME"])
    assert Path(os.environ[processes.MARK]) in home.parents, "HOME is not a scratch folder"
    arguments, settings = _SETUP[tool](home)
    folders = [os.path.dirname(shutil.which(name)) for name in ("wtsafe", "node", "npm", "git")]
    env = {
        "HOME": str(home),
        "TMPDIR": os.environ["TMPDIR"],
        "PATH": os.pathsep.join([*folders, "/usr/bin", "/bin"]),
        processes.MARK: os.environ[processes.MARK],
        **settings,
    }
    command = [*prefix, str(tools.npm_tool(PACKAGES[tool]) / tool), *options, *arguments, next(iter(script))]
    job = {"command": command, "cwd": str(cwd), "env": env, "script": script}
    assert shutil.which("unshare"), "these tests need Linux, with unshare and ip"
    done = subprocess.run(
        ["unshare", "--map-root-user", "--net", sys.executable, "-m", __name__],
        input=json.dumps(job),
        cwd=tools.ROOT,
        env={"PATH": f"{env['PATH']}:/usr/sbin:/sbin", processes.MARK: env[processes.MARK]},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{tool} failed, or could not be isolated:\n{done.stderr[-6000:]}"
    return json.loads(done.stdout)


def _claude(home):
    env = {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": "dummy"}
    allowed = "Bash,Write,Edit,Agent,EnterWorktree,ExitWorktree"
    arguments = ["--allowedTools", allowed, "--permission-mode", "acceptEdits", "-p"]
    return arguments, {**env, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def _codex(home):
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(
        'model = "scripted"\nmodel_provider = "scripted"\n[model_providers.scripted]\nname = "scripted"\n'
        f'base_url = "{URL}/v1"\nwire_api = "responses"\nenv_key = "SCRIPTED_KEY"\n'
    )
    # The flag stands for the user's trust in /hooks. With a sandbox, it would be unclear what refused.
    return ["exec", "--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"], {
        "SCRIPTED_KEY": "dummy"
    }


def _gemini(home):
    path = home / ".gemini/settings.json"
    path.parent.mkdir(exist_ok=True)
    settings = json.loads(path.read_text()) if path.exists() else {}
    settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
    settings["privacy"] = {"usageStatisticsEnabled": False}
    path.write_text(json.dumps(settings))
    (home / ".gemini/trustedFolders.json").write_text(json.dumps({str(home.parent): "TRUST_FOLDER"}))
    return ["--yolo", "-m", "scripted", "-p"], {"GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_API_KEY": "dummy"}


def _opencode(home):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{URL}/v1", "apiKey": "dummy"},
        "models": {"scripted": {}},
    }
    settings = {"provider": {"scripted": provider}, "model": "scripted/scripted", "permission": "allow"}
    env = {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), "OPENCODE_DISABLE_MODELS_FETCH": "1"}
    return ["run"], {**env, "npm_config_offline": "true"}


def _opencode2(home):
    arguments, env = _opencode(home)
    return [*arguments, "--standalone"], env  # with no server left running


_SETUP = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "opencode2": _opencode2,
}


def _inside_namespace():
    job = json.load(sys.stdin)
    interfaces = [name for _, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        sys.exit(f"the namespace has more than loopback: {interfaces}")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    server = ModelServer(PORT, job["script"])
    subprocess.run(
        job["command"],
        cwd=job["cwd"],
        env=job["env"],
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        timeout=SECONDS,
        check=True,
    )
    json.dump(server.heard, sys.stdout)


if __name__ == "__main__":
    _inside_namespace()
