"""The near end of `--ssh`: send a scenario, and keep what comes back."""

import base64
import json
import re
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import metadata

import paramiko

from scenarios.journal import Journal
from scenarios.remote.login import connect
from scenarios.remote.parcel import pack
from scenarios.remote.relay import BEAT_S, MARK, SILENCE_S
from scenarios.result import Run
from scenarios.spec.scenario import Scenario
from testbed.errors import HostError, InputError, JobError

# With sudo if that needs no password. Without, the far end still has the nftables datapath.
COMMAND = (
    "sh -c 'if [ $(id -u) != 0 ] && sudo -n railbed --help >/dev/null 2>&1; "
    "then exec sudo -n railbed relay; else exec railbed relay; fi'"
)
NOT_FOUND = 127
SAVED = re.compile(
    r"(logs/\d[\w.-]*\.log|flow-tables/\d[\w-]*\.txt|captures/\d[\w-]*\.pcap)", re.ASCII
)
"""The far end may write these into the output folder, and nothing else."""
ERRORS = {error.exit_status: error for error in (JobError, InputError, HostError)}


def run_there(scenario: Scenario, journal: Journal, target: str, pcap: Sequence[str]) -> None:
    request = {
        "version": metadata.version("railbed"),
        "parcel": pack(scenario.resolved()),
        "pending": journal.pending,
        "pcap": list(pcap),
    }
    journal.announce(f"Connecting to {target}")
    with ExitStack() as stack:
        client, said = connect(target, stack, journal.warn), ""
        try:
            _, stdout, _ = client.exec_command(COMMAND, timeout=3 * SILENCE_S)
            channel, over = stdout.channel, threading.Event()
            channel.set_combine_stderr(True)
            stack.callback(over.set)
            threading.Thread(target=_speak, args=[channel, request, over], daemon=True).start()
            for line in channel.makefile("rb"):
                text = line.decode(errors="replace")
                if not text.startswith(f"{MARK}["):
                    said = (said + text)[-400:]
                elif _take(json.loads(text.removeprefix(MARK)), journal, target):
                    return
                else:
                    channel.settimeout(SILENCE_S)
            if channel.recv_exit_status() == NOT_FOUND:
                raise HostError(
                    f"{target} has no `railbed` on its PATH. Run `sudo scripts/setup` there."
                )
        except (OSError, EOFError, ValueError, paramiko.SSHException):
            pass
        raise HostError(
            f"The connection to {target} was lost, which ends the run there. {said}".strip()
        )


def _speak(channel: paramiko.Channel, request: object, over: threading.Event) -> None:
    with suppress(OSError, EOFError):
        channel.sendall(json.dumps(request).encode() + b"\n")
        while not over.wait(BEAT_S):
            channel.sendall(b"\n")


def _take(event: list[object], journal: Journal, target: str) -> bool:
    """Whether it was the last."""
    match event:
        case ["announce", str(message)]:
            journal.announce(message)
        case ["warn", str(message)]:
            journal.warn(message)
        case ["describe", dict(environment)]:
            journal.describe(environment)
        case ["add", str(run), int(changes)]:
            journal.add(
                Run.model_validate_json(run).model_copy(update={"machine": target}), changes
            )
        case ["save", str(name), str(data)] if SAVED.fullmatch(name):
            journal.save(name, base64.b64decode(data))
        case ["error", int(status), str(message)]:
            raise ERRORS.get(status, JobError)(f"On {target}: {message}")
    return event == ["end"]
