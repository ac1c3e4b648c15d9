"""The `railbed` command: a thin client of the Python API."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from scenarios import advice, runner
from scenarios.output import terminal
from scenarios.result import Result
from scenarios.spec import loader
from testbed.errors import HostError, RailbedError

app = typer.Typer(
    help="Run real collectives over an emulated AI-cluster network, and see why one design wins.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Source = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A name from `railbed list`, or a YAML file.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in fabric.spines=2."),
]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="Write result.json, logs and flow tables here."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier result in DIR.")]
Json = Annotated[bool, typer.Option("--json", help="Print the Result as JSON, and nothing else.")]


def _add_engine(name: str, engine: Callable[..., Result], summary: str) -> None:
    @app.command(name, help=summary)
    def command(
        scenario: Source = loader.DEFAULT,
        overrides: Overrides = None,
        out: Out = None,
        force: Force = False,
        as_json: Json = False,
    ) -> None:
        progress = terminal.ProgressLines()
        try:
            loaded = loader.load(scenario, overrides or ())
            status = engine(loaded, out=out, force=force, progress=progress).exit_status
        finally:  # runs that finished are shown even if a later one did not
            if progress.result and as_json:
                sys.stdout.buffer.write(progress.result.to_json().encode())
            elif progress.result and progress.result.runs:
                terminal.show(progress.result)
            if progress.result and out:
                terminal.console(stderr=True).print(f"\nSaved in {out}", style="dim")
        raise typer.Exit(status)


_add_engine("run", runner.run, "Emulate a scenario on real packets. Needs root.")
_add_engine("predict", runner.predict, "Run the flow-level model alone. Needs no root.")


@app.command("list")
def list_library() -> None:
    """List the scenarios that come with Railbed."""
    paths = loader.library()
    for name, path in paths.items():
        terminal.console().print(f"{name:{max(map(len, paths))}}  {loader.load(path).title}")


@app.command()
def validate(scenario: Source, overrides: Overrides = None) -> None:
    """Check a scenario without running it."""
    loaded = loader.load(scenario, overrides or ())
    for warning in advice.warnings(loaded):
        terminal.console(stderr=True).print(f"Warning: {warning}", style="yellow")
    terminal.console().print(f"{scenario} is valid. Variants: {', '.join(loaded.variant_names)}.")


@app.command()
def doctor() -> None:
    """Try each thing that emulation needs, and print the fix for what fails."""
    from scenarios.doctor import examine  # imports the emulator

    healthy = True
    for subject, works, detail in examine():
        healthy &= works
        line = f"{'ok' if works else 'FAIL':4}  {subject}{': ' if detail else ''}{detail}"
        terminal.console().print(line, style=None if works else "red")
    raise typer.Exit(0 if healthy else HostError.exit_status)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="railbed")
    except RailbedError as error:
        terminal.console(stderr=True).print(f"railbed: {error}", style="red")
        sys.exit(error.exit_status)
