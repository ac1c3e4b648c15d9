"""The verbs that `railbed shell` adds to Mininet's command line."""

from scenarios.hands_on import tracing
from scenarios.hands_on.controls import Setting
from scenarios.journal import Journal
from scenarios.output import terminal
from scenarios.records import judged, measured_run
from scenarios.units import format_rate
from testbed.emulator.engine import Emulator
from testbed.errors import InputError
from testbed.fabric.walk import NoPathError

VERBS = {
    "run": "run                     measure the workload on the fabric as it now is",
    "routing": "routing [POLICY]        show or change the routing",
    "seed": "seed NUMBER             seed the switches' hashes anew",
    "link": "link NODE NODE up|down  restore or cut a link",
    "trace": "trace GPU GPU [PORT]    a packet's real path, and the rules that it matches",
}


def converse(emulator: Emulator, setting: Setting, journal: Journal) -> None:
    out = terminal.console()
    emulator.set_up(setting.trial)
    first, *_, last = setting.plan.fabric.gpus
    out.print(
        f"The fabric is up: {setting.routing}, NICs at {format_rate(setting.rate_bps)}. "
        f"Try `{first} ping -c 2 {last}`, `trace {first} {last}`, `run` or `help`."
    )
    for line in emulator.console(VERBS):
        try:
            setting = _obey(emulator, setting, journal, line.split())
        except (InputError, NoPathError) as error:
            out.print(str(error), style="red")


def _obey(emulator: Emulator, setting: Setting, journal: Journal, words: list[str]) -> Setting:
    out, changed = terminal.console(), setting
    match [words[0].lower(), *words[1:]]:
        case ["run"]:
            seen = emulator.measure(setting.trial)
            run = measured_run(setting.plan, setting.forecast, [seen], judged(seen.evidence))
            terminal.show(journal.result.model_copy(update={"runs": [run]}))
        case ["routing"]:
            out.print(f"Now {setting.routing}. There are: {', '.join(setting.policies)}.")
        case ["routing", name]:
            changed = setting.with_routing(name)
        case ["seed", number] if _is_number(number, 2**32):
            changed = setting.with_seed(int(number))
        case ["link", a, b, state] if state.lower() in ("up", "down"):
            changed = setting.with_link(f"{a}-{b}", up=state.lower() == "up")
        case ["trace", src, dst, *port] if not port[1:] and all(_is_number(p, 2**16) for p in port):
            packet = tracing.chosen_packet(setting.plan, src, dst, int(port[0]) if port else None)
            out.print(*tracing.trace(emulator, setting, packet), sep="\n")
        case [verb, *_]:
            raise InputError(f"Usage: {VERBS[verb]}")
    if changed is not setting:
        emulator.set_up(changed.trial)
        out.print(f"Now {changed.name}, seed {changed.plan.seed}.")
    return changed


def _is_number(word: str, limit: int) -> bool:
    return word.isdecimal() and len(word) <= 10 and int(word) < limit
