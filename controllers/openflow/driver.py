"""Start the controller, point the switches at it, and hand it a policy."""

from collections.abc import Mapping

from testbed.emulator.child import Child
from testbed.emulator.commands import TIMEOUT_S, is_listening, run, wait_until
from testbed.emulator.sandbox import RUN_DIR
from testbed.fabric.failures import Dead
from testbed.fabric.graph import Fabric
from testbed.fabric.rules import Routing

PORT = 6653  # on the sandbox's own loopback, so two runs never compete for it
CHECK_TIMEOUT_S = 10


class OpenFlowDriver:
    def __init__(self, fabric: Fabric, datapath_ids: Mapping[str, int]) -> None:
        self._app = Child(
            "controller",
            "controllers.openflow.app:start",
            fabric,
            datapath_ids,
            PORT,
            RUN_DIR / "controller.log",
        )
        self._app.call("check", timeout_s=TIMEOUT_S)
        # A switch that is refused waits a whole second before it tries again.
        wait_until(lambda: is_listening(PORT), "the controller to listen")
        command = ["ovs-vsctl"]
        for switch in datapath_ids:
            command += ["--", "set-controller", switch, f"tcp:127.0.0.1:{PORT}"]
        run(command)

    def install(self, routing: Routing, tags: int) -> None:
        self._app.call("install", routing, tags, timeout_s=TIMEOUT_S)

    def wait_for(self, dead: Dead) -> None:
        self._app.call("wait_for", dead, timeout_s=TIMEOUT_S)

    def repairs(self) -> list[tuple[float, Dead]]:
        return list(self._app.call("repairs", timeout_s=TIMEOUT_S))

    def check(self) -> None:
        self._app.call("check", timeout_s=CHECK_TIMEOUT_S)
