"""Rejects a change whose new lines the tests do not run, by an LCOV report.

Import every module at the top of the file: the build keeps no others.
"""

import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import groupby
from posixpath import splitext

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.verifier import Claim, Finding, Report, Verdict
from wit_world.imports import process, scratch, workspace
from wit_world.imports.types import (
    Command,
    ExitStatus_Code,
    HostError_NotFound,
    Manifest,
    Setting,
    SettingKind,
)
from wit_world.imports.workspace import ChangeKind, Revision

VARIABLE = "LCOV_FILE"
REPORT = "lcov.info"
PIECE_BYTES = 1 << 20

# For each file, whether each line of code ran.
Coverage = dict[str, dict[int, bool]]


class NoVerdict(Exception):
    """The coverage could not be measured."""


class Verifier(exports.Verifier):
    """The build finds this class by its name."""

    def describe(self) -> Manifest:
        command = f"Runs the tests, and writes an LCOV report to ${VARIABLE}"
        return Manifest(
            name="coverage",
            version="1.0.0",
            description="Rejects a change whose new lines the tests do not run",
            features=[],
            commands=[],
            env=[VARIABLE],
            settings=[
                Setting("command", SettingKind.TEXT, True, command),
                Setting("min", SettingKind.TEXT, False, "The percent of new lines that must run"),
                Setting("exclude", SettingKind.TEXT_LIST, False, "Patterns of paths to leave out"),
            ],
            agent=None,
            extras=[
                ("setting:command", json.dumps({"kind": "command"})),
                ("setting:min", json.dumps({"kind": "number", "default": 80})),
                ("setting:exclude", json.dumps({"default": []})),
            ],
        )

    def check(self, claim: Claim) -> Report:
        settings = json.loads(claim.settings)
        try:
            return judge(settings["command"], settings["min"], settings["exclude"])
        except Err as error:
            # ralph raises a host-error, but `check` may only fail with text.
            raise Err(error.value.value) from error
        except NoVerdict as error:
            raise Err(str(error)) from error


def judge(script: str, minimum: float, exclude: list[str]) -> Report:
    paths = [
        change.path
        for change in workspace.changes()
        if change.kind is not ChangeKind.DELETED
        and not any(fnmatchcase(change.path, pattern) for pattern in exclude)
    ]
    if not paths:
        return report(Verdict.SKIP, "No file to measure changed.")

    env: list[tuple[str, str | None]] = [(VARIABLE, f"{scratch.path()}/{REPORT}")]
    output = process.run(Command("sh", ["-c", script], env, None, [], [], []), None)
    if output.status != ExitStatus_Code(0):
        said = (output.stdout + output.stderr)[-2000:]
        return report(Verdict.FAIL, f"The tests failed while their coverage was measured.\n{said}")

    coverage = read_coverage()
    total = missed = 0
    findings: list[Finding] = []
    for path in paths:
        ran = coverage.get(path, {})
        lines = [number for number in added_lines(path) if number in ran] if ran else []
        total += len(lines)
        for has_run, group in groupby(lines, ran.get):
            if not has_run:
                block = list(group)
                missed += len(block)
                extent = "this line" if len(block) == 1 else f"lines {block[0]} to {block[-1]}"
                findings.append(Finding(f"no test runs {extent}", path, block[0]))

    extensions = {splitext(path)[1] for path in coverage}
    warnings = [
        Finding("is not in the coverage report", path, None)
        for path in paths
        if path not in coverage and splitext(path)[1] in extensions
    ]
    if total == 0:
        return report(Verdict.SKIP, "The report lists none of the new lines.", warnings=warnings)
    summary = f"The tests run {total - missed} of {total} new lines."
    if 100 * (total - missed) >= minimum * total:
        return report(Verdict.PASS, summary, warnings=warnings)
    advice = f"At least {minimum:g}% must run: add tests for these."
    return report(Verdict.FAIL, f"{summary} {advice}", findings, warnings)


def report(
    verdict: Verdict,
    summary: str,
    findings: list[Finding] | None = None,
    warnings: list[Finding] | None = None,
) -> Report:
    return Report(verdict, summary, findings or [], warnings or [], [], None, None, [])


def read_coverage() -> Coverage:
    """A file may have several records, such as one for each test program."""
    project = set(workspace.files("", Revision.CURRENT))
    coverage: Coverage = {}
    ran: dict[int, bool] = {}
    for line in report_lines():
        if line.startswith("SF:"):
            path = project_path(line.removeprefix("SF:"), project)
            ran = coverage.setdefault(path, {}) if path else {}
        elif found := re.match(r"DA:(\d+),([^,]+)", line):
            number = int(found[1])
            ran[number] = ran.get(number, False) or found[2] != "0"
    if not coverage:
        raise NoVerdict(f"the report in ${VARIABLE} names no file of this project")
    return coverage


def project_path(reported: str, project: set[str]) -> str | None:
    """Tools write a path from the project's root, or an absolute one."""
    parts = reported.removeprefix("./").split("/")
    starts = range(len(parts)) if reported.startswith("/") else [0]
    endings = ("/".join(parts[start:]) for start in starts)
    return next((path for path in endings if path in project), None)


def report_lines() -> Iterator[str]:
    """Reads in pieces, since a report may be larger than the plugin's memory."""
    offset = 0
    rest = b""
    try:
        while piece := scratch.read(REPORT, offset, PIECE_BYTES):
            offset += len(piece)
            *lines, rest = (rest + piece).split(b"\n")
            yield from (line.decode(errors="replace").strip() for line in lines)
    except Err as error:
        if isinstance(error.value, HostError_NotFound):
            raise NoVerdict(f"`command` wrote no report to ${VARIABLE}") from error
        raise
    yield rest.decode(errors="replace").strip()


def added_lines(path: str) -> Iterator[int]:
    # 0 until the first hunk, so that the `+++` header is not taken for text.
    number = 0
    for line in workspace.diff([path]).split("\n"):
        if hunk := re.match(r"@@ -\S+ \+(\d+)", line):
            number = int(hunk[1])
        elif number and line.startswith(("+", " ")):
            if line.startswith("+"):
                yield number
            number += 1
