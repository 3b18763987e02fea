"""A backend's record: all that the rest of reducelab knows of it. Reading one loads no driver."""

import operator
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from reducelab.backends import machine
from reducelab.backends.protocol import Discovery
from reducelab.catalogue.languages import LANGUAGES

Row = dict[str, Any]


@dataclass(frozen=True)
class Backend:
    name: str
    on_host: bool = False  # it runs in the calling thread, never on a GPU
    asks_for_gpu: bool = False  # a cluster target with it wants a GPU by default
    older_targets: bool = False  # it honours an experiment's `build_for`
    # What can change its results. The first two are the beginnings of names.
    packages: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    compilers: Callable[[], Iterable[Path]] = tuple
    # Called before its driver or any of its libraries is imported. It touches no device.
    prepare: Callable[[], object] = lambda: None
    # Gives a function that makes a call, and leaves none of its work outside the device's queue.
    whole_call: Callable[[], Callable[[Callable[[], Any]], Any]] = lambda: operator.call
    # A usable device's rows in the `architectures` table, from its row in `devices`.
    architecture_rows: Callable[[Mapping[str, Any]], Iterable[Row]] = lambda device: ()

    @property
    def suffix(self) -> str:
        return LANGUAGES[self.name].suffix

    def discovery(self) -> Discovery:
        self.prepare()
        return cast(Discovery, import_module(f"reducelab.backends.{self.name}.discovery"))

    def software(self) -> dict[str, Any]:
        """What is installed and set here that can change its results. It may name folders."""
        # A distribution's folder is named for it and its version, and is quicker than its metadata.
        folders = (each for path in sys.path for each in Path(path).glob("*.dist-info"))
        installed = {each.stem.lower().replace("_", "-") for each in folders}
        return {
            "packages": sorted(p for p in installed if p.startswith(("numpy-", *self.packages))),
            "variables": {
                name: value
                for name, value in sorted(os.environ.items())
                if name.startswith(self.variables) and "CACHE" not in name
            },
            "compilers": machine.stamps(self.compilers()),
        }
