"""Bring a fabric up for the shell, for `trace` or for the live view."""

from contextlib import suppress
from pathlib import Path

from scenarios import naming
from scenarios.hands_on import shell, tracing
from scenarios.hands_on.controls import standing
from scenarios.hands_on.live import Live
from scenarios.journal import Journal, Progress
from scenarios.output import terminal
from scenarios.result import Result
from scenarios.runner import recording
from scenarios.spec.scenario import Scenario
from testbed.errors import HostError, InputError


def _journal(
    scenario: Scenario, variant: str | None, out: Path | None, progress: Progress
) -> Journal:
    """Of the one variant, with no expectations: they speak of the others."""
    plan = naming.chosen_plan(scenario, variant)
    alone = Scenario.model_validate(
        plan.variant.resolved() | {"failures": None, "reconfigure": None}
    )
    return Journal(alone, "emulator", out, progress)


def open_shell(scenario: Scenario, variant: str | None, progress: Progress) -> None:
    journal = _journal(scenario, variant, None, progress)
    with standing(scenario, variant, journal) as (emulator, setting):
        shell.converse(emulator, setting, journal)


def trace(
    scenario: Scenario,
    variant: str | None,
    progress: Progress,
    *,
    src: str | None,
    dst: str | None,
    port: int | None,
) -> list[str]:
    packet = tracing.chosen_packet(naming.chosen_plan(scenario, variant), src, dst, port)
    journal = _journal(scenario, variant, None, progress)
    with standing(scenario, variant, journal) as (emulator, setting):
        emulator.set_up(setting.trial)
        return list(tracing.trace(emulator, setting, packet))


def watch(
    scenario: Scenario,
    *,
    out: Path | None,
    force: bool,
    progress: Progress,
    variant: str | None,
    port: int,
) -> Result:
    """Until Ctrl-C, which is the normal way to end."""
    try:
        from scenarios.hands_on import server
    except ModuleNotFoundError as error:
        raise HostError(
            f"The live view needs {error.name}. Run `sudo scripts/setup`, or in the checkout "
            "`pip install '.[live]'`."
        ) from None
    if naming.chosen_plan(scenario, variant).fabric.grid:
        raise InputError("The live view cannot draw a railx fabric. Its report can.")
    journal = _journal(scenario, variant, out, progress)
    with (
        server.listen(port) as listener,
        recording(journal, force),
        suppress(KeyboardInterrupt),
        standing(scenario, variant, journal) as (emulator, setting),
    ):
        chosen = ("--variant", variant) if variant else ()
        journal.update(arguments=[*(scenario._arguments or ["result.json"]), *chosen, "--live"])
        live = Live(emulator, setting, journal)
        with server.serving(live, listener) as address:
            terminal.console(stderr=True).print(
                f"Open {address}\nCtrl-C ends it.", style="bold", soft_wrap=True
            )
            live.loop()
    return journal.result
