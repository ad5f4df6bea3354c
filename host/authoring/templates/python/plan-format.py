"""Reads `todo.txt`: one story a line, and `x ` in front of those that are done.

Import every module at the top of the file: the build keeps no others.
"""

from wit_world import exports
from wit_world.exports import plan_format
from wit_world.exports.plan_format import Contents_File, Plan, Reading, Request, Rewrite, Story
from wit_world.imports.types import Manifest

NAME = "__NAME__"
DONE = "x "


class PlanFormat(exports.PlanFormat):
    """The build finds this class by its name."""

    def describe(self) -> Manifest:
        return Manifest(
            name=NAME,
            version="0.1.0",
            description="__DESCRIPTION__",
            features=[],
            commands=[],
            env=[],
            settings=[],
            agent=None,
            extras=[],
        )

    def locations(self) -> list[str]:
        return ["todo.txt"]

    def read(self, request: Request) -> Reading:
        lines = lines_of(request)
        # ralph shows every plan to this plugin, so claim only what is surely yours.
        if not lines or not request.path.lower().endswith("todo.txt"):
            return plan_format.Reading_Unrecognized()
        plan = Plan(
            format="todo.txt",
            title=None,
            files=[request.path],
            stories=stories(request.path, lines),
            notes=[],
            references=[],
            warnings=[],
            extras=[],
        )
        return plan_format.Reading_Plan(plan)

    def mark(self, request: Request, story: int, done: bool) -> list[Rewrite]:
        lines = lines_of(request)
        index = stories(request.path, lines)[story].line - 1
        lines[index] = (DONE if done else "") + lines[index].removeprefix(DONE)
        return [Rewrite(request.path, "\n".join(lines))]


def lines_of(request: Request) -> list[str]:
    """Each line keeps its carriage return, so that a mark changes no other byte."""
    for entry in request.entries:
        if entry.path == request.path and isinstance(entry.contents, Contents_File):
            return entry.contents.value.split("\n")
    return []


def stories(path: str, lines: list[str]) -> list[Story]:
    return [
        Story(
            id="",
            title=title,
            description="",
            criteria=[],
            state=plan_format.State_Done() if line.startswith(DONE) else plan_format.State_Open(),
            kind=None,
            depends_on=[],
            stage=None,
            notes=[],
            path=path,
            line=number,
            extras=[],
        )
        for number, line in enumerate(lines, start=1)
        if (title := line.removeprefix(DONE).strip())
    ]
