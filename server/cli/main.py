"""Reads the command line, runs the command, and turns what goes wrong into one line."""

import argparse
import os
import sys
from typing import NoReturn

from xrefd.index.errors import UserError
from xrefd.server.text import printable
from xrefd.server.version import VERSION

_EPILOG = """examples:
  xrefd refs BuildMI --in lib/Target    every use, by file and function
  xrefd refs commit::date --role write  who writes this field
  xrefd def src/main.c:42:17            the name at line 42, byte 17
  xrefd callers parse --depth 3         a tree of callers
  xrefd path main write_object          how one function reaches another

A query first brings the index up to date. It exits with 0 if it finds something, 1 if not, and 2 on an error."""
_FORMATS = ["grouped", "listing", "vimgrep", "json"]
_DRAWINGS = ["dot", "mermaid"]
_SYMBOL_HELP = "a plain or qualified name, for all its overloads; or FILE:LINE:COL"


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see `{self.prog} --help`)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="xrefd",
        description="C and C++ references, definitions and calls, grouped by function.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"xrefd {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, summary: str, formats: list[str] | None = None, narrow: bool = True
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        sub.add_argument(
            "-p",
            dest="databases",
            action="append",
            default=[],
            metavar="DIR",
            help="the folder of compile_commands.json (default: the root or a build folder)",
        )
        sub.add_argument("-j", dest="jobs", type=_positive, metavar="N", help="worker processes (default: all cores)")
        if formats:
            sub.add_argument("--format", choices=formats, default=formats[0], help="default: %(default)s")
        if formats and narrow:
            sub.add_argument(
                "--in",
                dest="within",
                action="append",
                default=[],
                metavar="PATH",
                help="only results in this file or folder",
            )
        return sub

    refs = command("refs", "show every use of a symbol, by file and function", _FORMATS)
    refs.add_argument("symbol", help=_SYMBOL_HELP + "; or a header, for who includes it")
    refs.add_argument(
        "--role",
        action="append",
        default=[],
        choices=["read", "write", "call", "address", "implicit"],
        help="only uses of this kind",
    )
    command("def", "show where a symbol is defined", _FORMATS).add_argument("symbol", help=_SYMBOL_HELP)
    for name, summary in (("callers", "show who calls a function"), ("callees", "show what a function calls")):
        calls = command(name, summary, _FORMATS + _DRAWINGS)
        calls.add_argument("symbol", help=_SYMBOL_HELP)
        calls.add_argument("--depth", type=_positive, metavar="N", help="print a tree of this many levels")
    path = command(
        "path",
        "show how one function reaches another, shortest chains first",
        ["grouped", "vimgrep", "json", *_DRAWINGS],
        narrow=False,
    )
    path.add_argument("start", metavar="FROM", help=_SYMBOL_HELP)
    path.add_argument("end", metavar="TO")
    path.add_argument("--limit", type=_positive, default=5, metavar="N", help="how many chains (default: %(default)s)")
    command("unused", "list the symbols that nothing uses", ["grouped", "vimgrep", "json"])
    _add_index_options(command("index", "bring the index up to date"))
    for name, summary in (
        ("export", "write the index to one file, for other checkouts"),
        ("import", "take what fits from an exported index, and parse the rest"),
    ):
        command(name, summary).add_argument("archive", metavar="FILE")
    command("status", "show the state of the index, and which units have trouble", ["text", "json"], narrow=False)
    command("check", "show how a file is indexed: its flags, and any errors").add_argument("file")
    command("dump", "print the whole index in a stable order")
    command("serve", "run the language server on standard input and output").add_argument(
        "--stdio", action="store_true", help="the default; for editors that pass it"
    )
    return parser


def _add_index_options(index: argparse.ArgumentParser) -> None:
    index.add_argument("--rebuild", action="store_true", help="start from nothing")
    cluster = index.add_argument_group(
        "on a dask cluster", "This needs xrefd[cluster], and the sources on each worker."
    )
    cluster.add_argument("--scheduler", metavar="ADDRESS", help="such as tls://build-farm:8786")
    cluster.add_argument(
        "--tls-ca-file", metavar="FILE", help="the certificate authority; by default as dask is set up"
    )
    cluster.add_argument("--tls-cert", metavar="FILE", help="this machine's certificate")
    cluster.add_argument("--tls-key", metavar="FILE", help="its private key")


def _run(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    if (
        options.command == "index"
        and not options.scheduler
        and (options.tls_ca_file or options.tls_cert or options.tls_key)
    ):
        raise UserError("the --tls options need --scheduler")
    options.jobs = options.jobs or (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)
    # Imported late, since each takes long and a command needs only one.
    if options.command == "serve":
        from xrefd.server.lsp.server import serve

        return serve([os.path.abspath(path) for path in options.databases], options.jobs)
    from xrefd.server.cli.run import run

    return run(options)


def main() -> int:
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # xrefd refs die | head
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("XREFD_DEBUG"):
            raise
        cause = (
            str(error)
            if isinstance(error, UserError | OSError)
            else f"internal error: {error!r}; XREFD_DEBUG=1 shows more"
        )
        print(f"xrefd: {printable(cause)}", file=sys.stderr)
        return 2
    return status
