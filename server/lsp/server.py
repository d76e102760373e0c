"""Starts the language server, with as little delay as its libraries allow."""

import asyncio
import gc
import importlib
import logging
import os
import sys
from typing import Any

import attrs


def serve(databases: list[str], jobs: int) -> int:
    gc.disable()  # importing makes no garbage
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or importing numpy starts a thread for each core
    _import_protocol_types()
    from xrefd.server.lsp.factory import run

    gc.freeze()
    gc.enable()
    logging.getLogger("pygls").setLevel(logging.CRITICAL)  # it logs a traceback for every cancelled request
    sys.setswitchinterval(0.0005)  # each LMDB call hands the interpreter to the updater's thread for this long
    return asyncio.run(run(databases, jobs))


def _import_protocol_types() -> None:
    """lsprotocol has attrs generate methods for 550 classes, which is half of a start. We make instances of one."""
    define = attrs.define

    def define_at_first_use(kind: Any) -> Any:
        def first_init(self: Any, *arguments: object, **keywords: object) -> None:
            del kind.__init__
            define(kind, slots=False).__init__(self, *arguments, **keywords)

        kind.__init__ = first_init
        return kind

    attrs.define = define_at_first_use  # type: ignore[assignment]
    try:
        importlib.import_module("lsprotocol.types")
    finally:
        attrs.define = define
