"""Rejects a change that leaves a Python file unable to compile.

The compiler is the one inside the component, so the machine needs no Python. componentize-py keeps
only the modules that are imported at the top level.
"""

import json
import sys
import warnings
from fnmatch import fnmatchcase

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.verifier import Claim, Finding, Report, Verdict
from wit_world.imports import workspace
from wit_world.imports.types import Manifest, Setting, SettingKind
from wit_world.imports.workspace import ChangeKind, Revision

PYTHON = f"Python {sys.version_info.major}.{sys.version_info.minor}"


def syntax_error(path: str, revision: Revision) -> Finding | None:
    """The first reason why a file does not compile. Nothing in the file is run."""
    source = workspace.read(path, revision).decode(errors="replace").removeprefix("\ufeff")
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        return Finding(error.msg, path, error.lineno or None)
    return None


class Verifier(exports.Verifier):
    """componentize-py finds this class by the name of the interface."""

    def describe(self) -> Manifest:
        exclude = "Patterns of paths to leave alone, such as tests/invalid/*"
        return Manifest(
            name="python-syntax",
            version="1.0.0",
            description="Rejects a change that leaves a Python file unable to compile",
            features=[],
            commands=[],
            env=[],
            settings=[Setting("exclude", SettingKind.TEXT_LIST, required=False, help=exclude)],
            agent=None,
            extras=[],
        )

    def check(self, claim: Claim) -> Report:
        try:
            return judge(json.loads(claim.settings).get("exclude", []))
        except Err as error:
            # The host raises a host-error, but `check` may only fail with text.
            raise Err(f"cannot read the change: {error.value.value}") from error


def judge(exclude: list[str]) -> Report:
    """Fails for a file that the change broke, and warns of one that was broken already."""
    changes = [
        change
        for change in workspace.changes()
        if change.kind is not ChangeKind.DELETED
        and change.path.endswith((".py", ".pyi"))
        and not any(fnmatchcase(change.path, pattern) for pattern in exclude)
    ]
    broken: list[Finding] = []
    inherited: list[Finding] = []
    for change in changes:
        if finding := syntax_error(change.path, Revision.CURRENT):
            existed = change.kind is ChangeKind.MODIFIED
            was_broken = existed and syntax_error(change.path, Revision.BASE)
            (inherited if was_broken else broken).append(finding)

    if broken:
        verdict, summary = Verdict.FAIL, f"These files do not compile under {PYTHON}."
    elif changes:
        verdict, summary = Verdict.PASS, f"The change adds no syntax error under {PYTHON}."
    else:
        verdict, summary = Verdict.SKIP, "No Python file changed."
    return Report(
        verdict,
        summary,
        findings=broken,
        warnings=inherited,
        assessments=[],
        tests_run=None,
        fingerprint=None,
        extras=[],
    )
