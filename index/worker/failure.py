"""What is stored for a unit that gave no tree: its likely inputs, so that a change to one has it tried again."""

import os
import time

from xrefd.index.commands.command import Command
from xrefd.index.layers.search import Resolver, header_name
from xrefd.index.limits import MOST_FILE_BYTES
from xrefd.index.source import INCLUDES, Source
from xrefd.index.store.entries import UnitEntry, as_part
from xrefd.index.store.packing import encode_record
from xrefd.index.store.record import Contents, as_columns
from xrefd.index.worker.jobs import Indexed


def failed_unit(command: Command, reason: str) -> Indexed:
    """Follows every #include that spells its name, whatever conditions it stands under."""
    started, resolver, parts, absent = time.time_ns(), Resolver(), [], set()
    paths = [command.file, *(os.path.realpath(path) for _, path in command.forced if os.path.isfile(path))]
    for path in paths:  # grows as it is walked
        source = Source.read(path)
        parts.append(as_part(encode_record(Contents(path, source.digest, as_columns([]), [], supplement=True))))
        for directive in source.directives if len(source.data) <= MOST_FILE_BYTES else ():
            if directive.keyword in INCLUDES and (header := header_name(source, directive)):
                found = resolver.beside(path, header) or resolver.searched(command.search, header)
                if found is None:
                    absent.add(header.name)
                elif found not in paths:
                    paths.append(found)
    return Indexed(UnitEntry(command, failure=reason, absent=sorted(absent)), parts, started)
