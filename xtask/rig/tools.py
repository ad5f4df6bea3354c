"""Turns a step such as `shell` into a call of whichever tool the agent offers for it."""

from __future__ import annotations

import json
from typing import Any

from formats import Call, Json

SHELLS = ["Bash", "bash", "exec_command", "shell_command", "shell", "run_shell_command", "Execute"]
WRITERS = ["Write", "write", "write_file", "create", "Create"]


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
    if "tool" in step:
        return Call(step["tool"], step.get("args", {}))
    if "shell" in step:
        names, values = SHELLS, dict.fromkeys(["command", "cmd"], step["shell"])
    elif "write" in step:
        names, values = WRITERS, dict.fromkeys(["file_path", "filePath", "path"], step["write"])
        values |= dict.fromkeys(["content", "file_text"], step.get("content", "hello\n"))
    else:
        return None
    name = next((name for name in names if name in tools), None)
    if name is None and "shell" in step and "exec" in tools:
        # With its own models, codex offers one tool, which takes JavaScript.
        return Call("exec", f"text(await tools.exec_command({json.dumps({'cmd': step['shell']})}))")
    if name is None:
        return None
    arguments: Json = {}
    for key, spec in tools[name].get("properties", {}).items():
        if key in values:
            is_argv = spec.get("type") == "array"
            arguments[key] = ["bash", "-c", values[key]] if is_argv else values[key]
        elif key in tools[name].get("required", []):
            arguments[key] = filler(spec)
    return Call(name, arguments | step.get("args", {}))


def filler(spec: Json) -> Any:
    if "enum" in spec:
        return spec["enum"][0]
    by_type = {"boolean": False, "number": 60, "integer": 60}
    return by_type.get(str(spec.get("type")), "scripted step")
