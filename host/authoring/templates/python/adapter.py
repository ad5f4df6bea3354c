"""Tells ralph how to start an agent, and what its output means.

Import every module at the top of the file: the build keeps no others.
"""

import sys

from wit_world import exports
from wit_world.exports import adapter
from wit_world.imports.types import AgentInfo, Command, ExitStatus_Code, Manifest

NAME = "__NAME__"
PROGRAM = NAME

# The build looks for `Parser` in a module that has the interface's name.
sys.modules["adapter"] = sys.modules[__name__]


class Adapter(exports.Adapter):
    """The build finds this class by its name."""

    def describe(self) -> Manifest:
        agent = AgentInfo(
            program=PROGRAM,
            version_args=["--version"],
            tested_version=None,
            install_hint=f"put `{PROGRAM}` on your PATH",
            login_hint=f"log in to `{PROGRAM}`",
            skills_directory=None,
        )
        return Manifest(
            name=NAME,
            version="0.1.0",
            description="__DESCRIPTION__",
            features=[],
            # ralph starts only the commands that are declared here.
            commands=[[PROGRAM]],
            env=[],
            settings=[],
            agent=agent,
            extras=[],
        )

    def build_command(self, request: adapter.Request) -> Command:
        # Add the flags that make your agent work without asking for approval.
        model = ["--model", request.model] if request.model else []
        args = [*model, *request.args]
        return Command(PROGRAM, args, env=[], stdin=request.prompt, files=[], collect=[], extras=[])


class Parser(adapter.Parser):
    """Reads what the agent prints in one turn."""

    def __init__(self, request: adapter.Request) -> None:
        self.prompt = request.prompt.strip()
        self.stdout: list[str] = []
        self.last_error = ""

    def feed(self, channel: adapter.Channel, lines: list[str]) -> list[adapter.Event]:
        events: list[adapter.Event] = []
        for line in lines:
            if channel is adapter.Channel.STDOUT:
                self.stdout.append(line)
                events.append(adapter.Event_Text(line + "\n"))
            elif line.strip():
                self.last_error = line
                events.append(adapter.Event_Notice(line))
        return events

    def finish(self, exit: adapter.Exit) -> adapter.Conclusion:
        if exit.status != ExitStatus_Code(0):
            # With the outcomes for a rate limit or a missing login, ralph can wait or stop.
            return conclude(adapter.Outcome_Failed(), f"{PROGRAM} failed. {self.last_error}")
        # ralph looks for a claim in this message, so keep out all but the agent's own words.
        message = "\n".join(self.stdout).replace(self.prompt, "", 1)
        return conclude(adapter.Outcome_Finished(), message)


def conclude(outcome: adapter.Outcome, message: str) -> adapter.Conclusion:
    return adapter.Conclusion(outcome, message.strip(), events=[], memo=None, extras=[])
