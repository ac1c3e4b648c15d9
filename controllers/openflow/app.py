"""The os-ken application. It decides nothing: it installs the Rules that it is given."""

import logging
import threading
from collections.abc import Callable, Mapping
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
from testbed.errors import JobError
from testbed.fabric.rules import Rules

TIMEOUT_S = 20

log = logging.getLogger(__name__)


class RuleInstaller(OSKenApp):
    """os-ken calls the event handlers on its own thread; `install` and `check` run on ours."""

    OFP_VERSIONS = (ofp.OFP_VERSION,)

    def __init__(self, datapath_ids: Mapping[str, int]) -> None:
        super().__init__()
        self._names = {number: name for name, number in datapath_ids.items()}
        self._changed = threading.Condition()
        self._switches: dict[str, Any] = {}
        self._unconfirmed: set[str] = set()
        self._errors: list[str] = []

    def install(self, rules: Rules) -> None:
        """Replace every switch's table, and return once each has confirmed by barrier."""
        self._wait(lambda: {*self._names.values()} - {*self._switches}, "connect to the controller")
        self._unconfirmed = set(self._switches)
        for name, switch in self._switches.items():
            for message in replace_table(switch, rules.get(name, ())):
                switch.send_msg(message)
            switch.send_barrier()
        self._wait(lambda: self._unconfirmed, "confirm the controller's rules")
        log.info("%d rules confirmed by barrier", sum(map(len, rules.values())))

    def check(self) -> None:
        if self._errors:
            raise JobError(self._errors[0])

    def _wait(self, laggards: Callable[[], set[str]], to_do: str) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._errors or not laggards(), TIMEOUT_S):
                names = ", ".join(sorted(laggards()))
                raise JobError(f"{names} did not {to_do} within {TIMEOUT_S} s.")
        self.check()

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

    @set_ev_cls(
        ofp_event.EventOFPErrorMsg, [HANDSHAKE_DISPATCHER, CONFIG_DISPATCHER, MAIN_DISPATCHER]
    )
    def _refused(self, event: Any) -> None:
        error = event.msg
        name = self._names.get(error.datapath.id, "A switch")
        kind = ofp.ofp_error_type_to_str(error.type)
        code = ofp.ofp_error_code_to_str(error.type, error.code)
        with self._changed:
            self._errors.append(f"{name} answered with an OpenFlow error: {kind}, {code}.")
            log.error(self._errors[-1])
            self._changed.notify_all()


def start(datapath_ids: Mapping[str, int], port: int, log_file: Path) -> RuleInstaller:
    """Listen for switches on loopback. os-ken cannot be stopped, so give it a process."""
    logging.basicConfig(filename=log_file, level=logging.INFO, format="%(asctime)s %(message)s")
    options = ["--ofp-listen-host", "127.0.0.1", "--ofp-tcp-listen-port", str(port)]
    cfg.CONF(args=options, default_config_files=[], default_config_dirs=[])
    manager = AppManager.get_instance()
    handshakes = manager.instantiate(ofp_handler.OFPHandler)
    installer: RuleInstaller = manager.instantiate(RuleInstaller, datapath_ids)
    installer.start()
    handshakes.start()
    return installer
