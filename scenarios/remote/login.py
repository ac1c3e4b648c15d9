"""Connect as `ssh HOST` would: by its config file, the agent and known_hosts."""

import io
import logging
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import paramiko
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

from testbed.errors import HostError, InputError

VAGRANT = "vagrant"
TIMEOUT_S = 15
MOST_JUMPS = 4

logging.getLogger("paramiko").addHandler(logging.NullHandler())  # its errors are raised as well


def connect(
    target: str, stack: ExitStack, warn: Callable[[str], None], jumps: int = 0
) -> paramiko.SSHClient:
    """`target` is [USER@]HOST[:PORT], or `vagrant`. The stack closes the connection."""
    options = _options(target)
    host, port = options["hostname"], int(options.get("port", 22))
    client = stack.enter_context(paramiko.SSHClient())
    revoked = _load_known_hosts(client.get_host_keys(), options)
    client.set_missing_host_key_policy(_UnknownKey(target, options, warn))
    files = [Path(name).expanduser() for name in options.get("identityfile", ())]
    only_these = bool(files) and options.get("identitiesonly", "").lower() == "yes"
    try:
        way: Any = None
        if (jump := options.get("proxyjump", "none")).lower() != "none":
            if "," in jump or jumps >= MOST_JUMPS:
                raise InputError(
                    f"{target}: give each host one ProxyJump, and at most {MOST_JUMPS} in a row."
                )
            transport = connect(jump, stack, warn, jumps + 1).get_transport()
            way = transport and transport.open_channel(
                "direct-tcpip", (host, port), ("", 0), timeout=TIMEOUT_S
            )
        elif options.get("proxycommand"):
            way = paramiko.ProxyCommand(options["proxycommand"])
        client.connect(
            host,
            port,
            options.get("user"),
            key_filename=[str(file) for file in files if file.is_file()],  # type: ignore[arg-type]
            look_for_keys=not files,
            allow_agent=not only_these or not all(file.is_file() for file in files),
            sock=way,
            timeout=TIMEOUT_S,
        )
    except paramiko.BadHostKeyException as error:
        raise HostError(
            f"The key of {target} ({error.key.fingerprint}) is not the one in known_hosts. "
            "Somebody may be posing as it, so nothing was sent."
        ) from None
    except (paramiko.SSHException, OSError, EOFError, ValueError) as error:
        raise HostError(
            f"Cannot log in to {target}: {str(error).rstrip('.') or 'it hung up'}. It needs a key "
            "that is in the agent or has no passphrase."
        ) from None
    if (transport := client.get_transport()) and transport.get_remote_server_key() in revoked:
        raise HostError(f"The key of {target} is marked as revoked in known_hosts.")
    return client


def _options(target: str) -> dict[str, Any]:
    user, _, place = target.rpartition("@")
    alias, _, port = place.partition(":") if place.count(":") == 1 else (place, "", "")
    file = Path("~/.ssh/config").expanduser()
    try:
        if target == VAGRANT:
            config = paramiko.SSHConfig.from_file(io.StringIO(_vagrant_config()))
        else:
            config = paramiko.SSHConfig.from_text(
                file.read_text("utf-8-sig", "replace") if file.exists() else ""
            )
        options = dict(config.lookup(alias)) | {
            k: v for k, v in (("user", user), ("port", port)) if v
        }
        if not alias or not 0 < int(options.get("port", 22)) < 2**16:
            raise ValueError("expected [USER@]HOST[:PORT]")
    except (paramiko.SSHException, ValueError, OSError) as error:
        raise InputError(f"--ssh {target}, with {file}: {error}.") from None
    return options


def _vagrant_config() -> str:
    command = [VAGRANT, "ssh-config", "--host", VAGRANT]
    try:
        return subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=120
        ).stdout
    except (OSError, subprocess.SubprocessError):
        raise HostError(
            "`vagrant ssh-config` failed. Run `vagrant up` in this folder first."
        ) from None


def _load_known_hosts(known: paramiko.HostKeys, options: dict[str, Any]) -> list[paramiko.PKey]:
    """Return the revoked keys. Paramiko's own loader stops at a line with a marker."""
    names = options.get("userknownhostsfile", "~/.ssh/known_hosts").split()
    revoked = []
    for file in (Path(name).expanduser() for name in (*names, "/etc/ssh/ssh_known_hosts")):
        for line in file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else ():
            with suppress(InvalidHostKey, paramiko.SSHException, ValueError):
                line = " ".join(line.split())
                if line[:1] in "#" or not (
                    entry := HostKeyEntry.from_line(line.removeprefix("@revoked "))
                ):
                    continue
                if line.startswith("@"):
                    revoked.append(entry.key)
                for name in () if line.startswith("@") else entry.hostnames:
                    known.add(name, entry.key.get_name(), entry.key)
    return revoked


class _UnknownKey(paramiko.MissingHostKeyPolicy):
    def __init__(self, target: str, options: dict[str, Any], warn: Callable[[str], None]) -> None:
        self._target, self._warn = target, warn
        self._lenient = options.get("stricthostkeychecking", "").lower() in ("no", "off", "false")

    def missing_host_key(self, client: object, hostname: str, key: paramiko.PKey) -> None:
        what = f"The key of {self._target} ({key.fingerprint}) is not in known_hosts"
        if not self._lenient:
            raise HostError(f"{what}. Run `ssh {self._target}` once, and check it there.")
        self._warn(f"{what}. It was accepted, because its ssh config has StrictHostKeyChecking no.")
