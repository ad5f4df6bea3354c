"""Turns a step such as `shell` into a call of whichever tool the agent offers for it."""

from __future__ import annotations

import shlex
from typing import Any

from formats import Call, Json

SHELLS = ["Bash", "bash", "exec_command", "shell_command", "shell", "run_shell_command", "Execute"]
WRITERS = ["Write", "write", "write_file", "create", "Create"]
READERS = ["Read", "read", "read_file", "view"]
PATH_KEYS = ["file_path", "filePath", "path"]


def offered(body: Json) -> dict[str, Json]:
    """The schema of each tool's arguments by the tool's name, in any of the wire formats."""
    found: dict[str, Json] = {}
    items = body["input"] if isinstance(body.get("input"), list) else []
    pending = [tool for holder in [body, *items] for tool in holder.get("tools") or []]
    while pending:
        tool = pending.pop()
        if "functionDeclarations" in tool or "tools" in tool:
            pending += tool.get("functionDeclarations") or tool.get("tools") or []
            continue
        tool = tool.get("function", tool)
        schemas = (tool.get(key) for key in ["input_schema", "parameters", "parametersJsonSchema"])
        found[tool.get("name") or tool["type"]] = next(filter(None, schemas), {})
    return found


def call(step: Json, tools: dict[str, Json]) -> Call | None:
    """The call that a step makes. Arguments that are required and not given are filled in."""
    if "shell" in step:
        names, values = SHELLS, dict.fromkeys(["command", "cmd"], step["shell"])
    elif "write" in step:
        names, values = WRITERS, dict.fromkeys(PATH_KEYS, step["write"])
        values |= dict.fromkeys(["content", "file_text"], step["content"])
    elif "read" in step:
        names, values = READERS, dict.fromkeys(PATH_KEYS, step["read"])
    else:
        return None
    name = next((name for name in names if name in tools), None)
    if name is None:
        return None if "shell" in step else call({"shell": as_command(step)}, tools)
    arguments: Json = {}
    for key, spec in tools[name].get("properties", {}).items():
        if key in values:
            is_argv = spec.get("type") == "array"
            arguments[key] = ["bash", "-c", values[key]] if is_argv else values[key]
        elif key in tools[name].get("required", []):
            arguments[key] = filler(spec)
    if name == "Execute":
        # Once permissions are on, droid rejects a call without these before it judges the command.
        arguments |= {"riskLevel": "low", "riskLevelReason": "It is harmless."}
    return Call(name, arguments | step.get("arguments", {}))


def as_command(step: Json) -> str:
    """How codex, which has no tools for files, reads or writes one."""
    if "read" in step:
        return f"cat {shlex.quote(step['read'])}"
    lines = "".join(f"+{line}\n" for line in step["content"].splitlines())
    patch = f"*** Begin Patch\n*** Add File: {step['write']}\n{lines}*** End Patch"
    return f"apply_patch <<'PATCH'\n{patch}\nPATCH"


def filler(spec: Json) -> Any:
    if "enum" in spec:
        return spec["enum"][0]
    by_type = {"boolean": False, "number": 60, "integer": 60}
    return by_type.get(str(spec.get("type")), "scripted step")
