"""Judges the agent's claim that its work is done.

Import every module at the top of the file: the build keeps no others.
"""

import json
import re
from collections.abc import Iterator

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.verifier import Claim, Finding, Report, Verdict
from wit_world.imports import workspace
from wit_world.imports.types import Manifest, Setting, SettingKind

NAME = "__NAME__"


class Verifier(exports.Verifier):
    """The build finds this class by its name."""

    def describe(self) -> Manifest:
        marker = "The text to reject, in place of TODO"
        return Manifest(
            name=NAME,
            version="0.1.0",
            description="__DESCRIPTION__",
            features=[],
            commands=[],
            env=[],
            settings=[Setting("marker", SettingKind.TEXT, required=False, help=marker)],
            agent=None,
            extras=[],
        )

    def check(self, claim: Claim) -> Report:
        try:
            return judge(json.loads(claim.settings).get("marker", "TODO"))
        except Err as error:
            # ralph raises a host-error, but `check` may only fail with text.
            raise Err(error.value.value) from error


def judge(marker: str) -> Report:
    findings = [
        Finding(f"adds a {marker}", change.path, number)
        for change in workspace.changes()
        for number, text in added_lines(change.path)
        if marker in text
    ]
    # The agent reads a rejection in its next prompt, so say what to do.
    rejection = f"Finish each {marker}, then remove it."
    return Report(
        verdict=Verdict.FAIL if findings else Verdict.PASS,
        summary=rejection if findings else f"The change adds no {marker}.",
        findings=findings,
        warnings=[],
        assessments=[],
        tests_run=None,
        fingerprint=None,
        extras=[],
    )


def added_lines(path: str) -> Iterator[tuple[int, str]]:
    """The lines that the change added to one file, with their numbers."""
    # 0 until the first hunk, so that the `+++` header is not taken for text.
    number = 0
    for line in workspace.diff([path]).split("\n"):
        if hunk := re.match(r"@@ -\S+ \+(\d+)", line):
            number = int(hunk[1])
        elif number and line.startswith(("+", " ")):
            if line.startswith("+"):
                yield number, line[1:]
            number += 1
