"""The `railbed` command: a thin client of the Python API."""

import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Annotated, NoReturn

import typer

from scenarios import advice, pricing, runner
from scenarios.folder import fresh_folder
from scenarios.journal import REPORT
from scenarios.output import terminal
from scenarios.result import Result
from scenarios.spec import loader
from scenarios.spec.scenario import Scenario
from testbed.errors import HostError, InputError, RailbedError
from testbed.words import listed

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
    typer.Option("--out", metavar="DIR", help="Write result.json and report.html here."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier result in DIR.")]
Json = Annotated[bool, typer.Option("--json", help="Print the Result as JSON, and nothing else.")]
VariantName = Annotated[
    str | None, typer.Option("--variant", metavar="NAME", help="Which variant; the first if unset.")
]
Gpu = Annotated[str | None, typer.Argument(metavar="GPU", help="Such as s0g0.")]

Resume = Annotated[
    bool, typer.Option("--resume", help="Keep the valid runs that DIR holds, and make the rest.")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the runs over a Dask cluster.")
]
LIVE_PORT = 8787


def _conduct(
    engine: Callable[..., Result], scenario: Scenario, out: Path | None, force: bool, as_json: bool
) -> NoReturn:
    progress = terminal.ProgressLines()
    try:
        status = engine(scenario, out=out, force=force, progress=progress).exit_status
    finally:  # runs that finished are shown even if a later one did not
        if progress.result and as_json:
            sys.stdout.buffer.write(progress.result.to_json().encode())
        elif progress.result and progress.result.runs:
            terminal.show(progress.result)
        if progress.result and out:
            saved = f"Report: {out / REPORT}" if progress.result.runs else f"Saved in {out}"
            if not progress.result.complete and progress.result.runs:
                saved += f"\nTo go on from here, add: --resume --out {shlex.quote(str(out))}"
            terminal.console(stderr=True).print(f"\n{saved}", soft_wrap=True)
    raise typer.Exit(status)


@app.command()
def run(
    scenario: Source = loader.DEFAULT,
    overrides: Overrides = None,
    out: Out = None,
    force: Force = False,
    as_json: Json = False,
    resume: Resume = False,
    cluster: Cluster = None,
    pcap: Annotated[
        list[str] | None,
        typer.Option(metavar="LINK", help="Capture a link's packets, as in leaf0-spine1."),
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Loop, and serve a page to watch.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Of that page.")] = LIVE_PORT,
    variant: VariantName = None,
) -> None:
    """Emulate a scenario on real packets."""
    loaded = loader.load(scenario, overrides or ())
    engine: Callable[..., Result] = partial(
        runner.run, pcap=pcap or (), resume=resume, cluster=cluster
    )
    if live and (pcap or resume or cluster):
        raise InputError("--live does not go with --pcap, --resume or --cluster.")
    if resume and not out:
        raise InputError("--resume needs --out, with the folder of the earlier result.")
    if live:
        engine = partial(_sessions().watch, variant=variant, port=port)
    elif variant:
        raise InputError("--variant goes with --live. Otherwise every variant runs.")
    _conduct(engine, loaded, out or (None if as_json else fresh_folder(scenario)), force, as_json)


@app.command()
def predict(
    scenario: Source = loader.DEFAULT,
    overrides: Overrides = None,
    out: Out = None,
    force: Force = False,
    as_json: Json = False,
    resume: Resume = False,
    cluster: Cluster = None,
) -> None:
    """Run the flow-level model alone."""
    engine = partial(runner.predict, resume=resume, cluster=cluster)
    _conduct(engine, loader.load(scenario, overrides or ()), out, force, as_json)


@app.command()
def cost(
    scenario: Source = loader.DEFAULT,
    overrides: Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")] = False,
) -> None:
    """Count and price each variant's network, at any size."""
    costs = pricing.cost(loader.load_unbuilt(scenario, overrides or ()))
    print(costs.model_dump_json()) if as_json else terminal.show_costs(costs)


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders of results.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where the page goes.")] = None,
    export: Annotated[bool, typer.Option("--export", help="Also SVG, CSV and Perfetto.")] = False,
) -> None:
    """Build the report from a stored result, or set several side by side."""
    from scenarios.report.writing import write_report

    for path in write_report(folders, out, export=export):
        terminal.console().print(str(path), soft_wrap=True)


@app.command()
def shell(
    scenario: Source = loader.DEFAULT, overrides: Overrides = None, variant: VariantName = None
) -> None:
    """Bring the fabric up, and give Mininet's command line on it."""
    loaded = loader.load(scenario, overrides or ())
    _sessions().open_shell(loaded, variant, terminal.ProgressLines())


@app.command()
def trace(
    scenario: Source = loader.DEFAULT,
    src: Gpu = None,
    dst: Gpu = None,
    overrides: Overrides = None,
    variant: VariantName = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The source port.")] = None,
) -> None:
    """Show a packet's real path from one GPU to another, with the rules it matches."""
    loaded, progress = loader.load(scenario, overrides or ()), terminal.ProgressLines()
    for line in _sessions().trace(loaded, variant, progress, src=src, dst=dst, port=port):
        terminal.console().print(line, soft_wrap=True)


def _sessions() -> ModuleType:
    runner.require_linux()
    from scenarios.hands_on import sessions  # imports the emulator

    return sessions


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
    terminal.console().print(f"{scenario} is valid. Variants: {listed(loaded.variant_names, 12)}.")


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
