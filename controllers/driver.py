"""Start the controller that suits the datapath, in a process of its own, and hand it policies."""

from testbed.emulator.child import Child
from testbed.emulator.commands import TIMEOUT_S, is_listening, run, wait_until
from testbed.emulator.datapath import NFTABLES, Tuning, datapath_id
from testbed.emulator.sandbox import RUN_DIR
from testbed.fabric.failures import Dead
from testbed.fabric.graph import Fabric
from testbed.fabric.rules import Routing

PORT = 6653  # on the sandbox's own loopback, so two runs never compete for it
CHECK_TIMEOUT_S = 10


class Controller:
    """It starts up while the fabric is built, and takes the switches over on `connect`."""

    def __init__(self, fabric: Fabric, datapath: str) -> None:
        self._switches, log = fabric.switches, RUN_DIR / "controller.log"
        self._openflow = datapath != NFTABLES
        if self._openflow:
            ids = {name: datapath_id(fabric, name) for name in fabric.switches}
            self._app = Child(
                "controller", "controllers.openflow.app:start", fabric, ids, PORT, log
            )
        else:
            self._app = Child("controller", "controllers.nftables.loader:Loader", fabric, log)

    def connect(self) -> None:
        if not self._openflow:
            self._app.call("connect", timeout_s=TIMEOUT_S)
            return
        self._app.call("check", timeout_s=TIMEOUT_S)
        # A switch that is refused waits a whole second before it tries again.
        wait_until(lambda: is_listening(PORT), "the controller to listen")
        command = ["ovs-vsctl"]
        for switch in self._switches:
            command += ["--", "set-controller", switch, f"tcp:127.0.0.1:{PORT}"]
        run(command)

    def install(self, routing: Routing, tuning: Tuning) -> None:
        self._app.call("install", routing, tuning, timeout_s=TIMEOUT_S)

    def wait_for(self, dead: Dead) -> None:
        self._app.call("wait_for", dead, timeout_s=TIMEOUT_S)

    def repairs(self) -> list[tuple[float, Dead]]:
        return list(self._app.call("repairs", timeout_s=TIMEOUT_S))

    def check(self) -> None:
        self._app.call("check", timeout_s=CHECK_TIMEOUT_S)
