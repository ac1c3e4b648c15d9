"""Print figures beside their targets, and remember whether any was missed."""

import sys
from typing import NoReturn


class Targets:
    def __init__(self) -> None:
        self._missed = False

    def report(self, figure: str, target: str, *, met: bool) -> None:
        print(f"{'met   ' if met else 'MISSED'}  {figure}  (target: {target})", flush=True)
        self._missed |= not met

    def exit(self) -> NoReturn:
        sys.exit(self._missed)
