"""The os-ken application. It installs a policy's Rules, and new ones when a port changes."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from os_ken import cfg
from os_ken.base.app_manager import AppManager, OSKenApp
from os_ken.controller import ofp_event, ofp_handler
from os_ken.controller.handler import (
    CONFIG_DISPATCHER,
    HANDSHAKE_DISPATCHER,
    MAIN_DISPATCHER,
    set_ev_cls,
)
from os_ken.ofproto import ofproto_v1_5 as ofp

from controllers.openflow.messages import replace_table
from testbed.errors import JobError, RailbedError
from testbed.fabric.failures import Dead
from testbed.fabric.graph import Fabric
from testbed.fabric.rules import Routing, Rule
from testbed.words import listed

TIMEOUT_S = 20

log = logging.getLogger(__name__)


class RuleInstaller(OSKenApp):
    """os-ken's thread only notes events. A thread of our own brings the switches up to date."""

    OFP_VERSIONS = (ofp.OFP_VERSION,)

    def __init__(self, fabric: Fabric, datapath_ids: Mapping[str, int]) -> None:
        super().__init__()
        self._fabric = fabric
        self._names = {number: name for name, number in datapath_ids.items()}
        self._changed = threading.Condition()
        self._switches: dict[str, Any] = {}
        self._unconfirmed: set[str] = set()
        self._down: set[int] = set()  # the links whose own port is reported down
        self._errors: list[RailbedError] = []
        self._updating = threading.Lock()  # guards all that follows
        self._routing: Routing | None = None
        self._tags = 1
        self._tables: dict[str, Sequence[Rule]] = {}
        self._repairs: list[tuple[float, Dead]] = []
        threading.Thread(target=self._repair_for_ever, daemon=True).start()

    def install(self, routing: Routing, tags: int) -> None:
        """Replace every switch's table, and return once each has confirmed by barrier."""
        self._wait(lambda: {*self._names.values()} - {*self._switches}, "connect to the controller")
        with self._updating:
            # Cached, so that a failure is repaired as it was when rehearsed, and sooner.
            self._routing, self._tags, self._tables = cache(routing), tags, {}
            self._update()

    def wait_for(self, dead: Dead) -> None:
        # An NVSwitch is not ours, so nothing reports its ports.
        seen = frozenset(link for link in dead if self._fabric.links[link].kind != "nvlink")

        def laggards() -> set[str]:
            if self._routing is None or (self._repairs[-1][1] == seen == self._dead()):
                return set()
            links = (self._fabric.links[i] for i in self._repairs[-1][1] ^ seen)
            return {link.src for link in links if link.src in self._switches} or {"The switches"}

        self._wait(laggards, "report the change of a port")

    def repairs(self) -> list[tuple[float, Dead]]:
        return list(self._repairs)

    def check(self) -> None:
        if self._errors:
            raise self._errors[0]

    def _dead(self) -> Dead:
        return frozenset(link ^ direction for link in self._down for direction in (0, 1))

    def _repair_for_ever(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._repairs and self._repairs[-1][1] != self._dead()
                )
            try:
                with self._updating:
                    self._update()
            except RailbedError as error:
                return self._fail(error)

    def _update(self) -> None:
        assert self._routing is not None
        with self._changed:
            dead = self._dead()
        rules = self._routing(dead)
        stale = {name for name in self._switches if self._tables.get(name) != rules.get(name, ())}
        self._unconfirmed = set(stale)
        for name in stale:
            self._tables[name] = rules.get(name, ())
            for message in replace_table(self._switches[name], self._tables[name], self._tags):
                self._switches[name].send_msg(message)
            self._switches[name].send_barrier()
        self._wait(lambda: self._unconfirmed, "confirm the controller's rules")
        log.info("new tables on %d switches, confirmed by barrier", len(stale))
        with self._changed:
            self._repairs.append((time.monotonic(), dead))
            self._changed.notify_all()

    def _wait(self, laggards: Callable[[], set[str]], to_do: str) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._errors or not laggards(), TIMEOUT_S):
                raise JobError(
                    f"{listed(sorted(laggards()))} did not {to_do} within {TIMEOUT_S} s."
                )
        self.check()

    def _fail(self, error: RailbedError) -> None:
        log.error(error)
        with self._changed:
            self._errors.append(error)
            self._changed.notify_all()

    @set_ev_cls(ofp_event.EventOFPStateChange, MAIN_DISPATCHER)
    def _connected(self, event: Any) -> None:
        with self._changed:
            name = self._names[event.datapath.id]
            log.info("%s connected", name)
            self._switches[name] = event.datapath
            self._changed.notify_all()

    @set_ev_cls(ofp_event.EventOFPBarrierReply, MAIN_DISPATCHER)
    def _confirmed(self, event: Any) -> None:
        with self._changed:
            self._unconfirmed.discard(self._names[event.msg.datapath.id])
            self._changed.notify_all()

    @set_ev_cls(ofp_event.EventOFPPortStatus, MAIN_DISPATCHER)
    def _port_changed(self, event: Any) -> None:
        name, port = self._names[event.msg.datapath.id], event.msg.desc
        if (link := self._fabric.ports[name].get(port.port_no)) is not None:
            live = port.state & ofp.OFPPS_LIVE
            log.info(
                "%s reports its link to %s %s",
                name,
                self._fabric.links[link].dst,
                "up" if live else "down",
            )
            with self._changed:
                (self._down.discard if live else self._down.add)(link)
                self._changed.notify_all()

    @set_ev_cls(
        ofp_event.EventOFPErrorMsg, [HANDSHAKE_DISPATCHER, CONFIG_DISPATCHER, MAIN_DISPATCHER]
    )
    def _refused(self, event: Any) -> None:
        error = event.msg
        name = self._names.get(error.datapath.id, "A switch")
        kind = ofp.ofp_error_type_to_str(error.type)
        code = ofp.ofp_error_code_to_str(error.type, error.code)
        self._fail(JobError(f"{name} answered with an OpenFlow error: {kind}, {code}."))


def start(
    fabric: Fabric, datapath_ids: Mapping[str, int], port: int, log_file: Path
) -> RuleInstaller:
    """Listen for switches on loopback. os-ken cannot be stopped, so give it a process."""
    logging.basicConfig(filename=log_file, level=logging.INFO, format="%(asctime)s %(message)s")
    options = ["--ofp-listen-host", "127.0.0.1", "--ofp-tcp-listen-port", str(port)]
    cfg.CONF(args=options, default_config_files=[], default_config_dirs=[])
    manager = AppManager.get_instance()
    handshakes = manager.instantiate(ofp_handler.OFPHandler)
    installer: RuleInstaller = manager.instantiate(RuleInstaller, fabric, datapath_ids)
    installer.start()
    handshakes.start()
    return installer
