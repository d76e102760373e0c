"""After any sequence of changes, the index equals a clean build's."""

import os
import shutil
import tempfile
from contextlib import closing

from hypothesis import HealthCheck, Phase, example, given, seed, settings
from hypothesis import strategies as st
from support.client import eventually
from support.observe import clean_dump, status
from support.project import Project

HEADERS = ["low/a.h", "low/b.h", "low/sub/c.h", "high/a.h", "high/sub/c.h", "src/a.h", "late/missing.h", "low/maybe.h"]
SOURCES = ["src/one.c", "src/two.c", "src/three.c", "src/four.cpp", "other/one.c"]
INCLUDES = ['"a.h"', '"b.h"', '"sub/c.h"', "<a.h>", '"missing.h"']
FLAGS = ["", "-DWIDE", "-DLEVEL=2", "-include b.h"]


def text_of(name, version):
    """Versions differ in what they declare, use and include, and many have the same size."""
    stem = os.path.basename(name).partition(".")[0]
    if name in HEADERS:
        guard = f"GUARD_{stem}"
        nested = '#include "sub/c.h"\n' if stem == "b" and version % 2 else ""
        return (
            f"#ifndef {guard}\n#define {guard}\n{nested}struct {stem}_s {{ int f{version % 3}, common; }};\n"
            f"int {stem}_f{version % 2}(int); int shared(int);\n#define CALL_{stem}(x) {stem}_f{version % 2}(x)\n"
            f"#ifdef WIDE\nstatic inline int {stem}_wide(void) {{ return shared(1); }}\n#endif\n#endif\n"
        )
    includes = "".join(f"#include {INCLUDES[(version + n) % len(INCLUDES)]}\n" for n in range(3))
    return (
        f'{includes}#if __has_include("maybe.h")\nint {stem}_has_it;\n#endif\n'
        f"#if LEVEL > 1\nint {stem}_level;\n#endif\n"
        f"int {stem}(struct a_s *p) {{ return p->common + shared({version}) + CALL_a(1) + CALL_b(2) + CALL_c(3); }}\n"
    )


class World:
    def __init__(self, project, jobs, layers):
        self.project, self.jobs, self.client = project, str(jobs), None
        project.env["XREFD_LAYERS"] = layers
        self.flags = dict.fromkeys(SOURCES, "")
        for name in HEADERS[:3] + SOURCES[:4]:
            project.write(name, text_of(name, 0))
        self.set_flags(SOURCES[0], "")

    def _put(self, name, text):
        """With the old time of modification, as an edit within one second has."""
        path = self.project / name
        before = path.stat() if path.exists() else None
        self.project.write(name, text)
        if before:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def write(self, name, version):
        self._put(name, text_of(name, version))

    def comment(self, name, version):
        if (self.project / name).exists():
            text = (self.project / name).read_text()
            self._put(
                name, [f"// note\n{text}", text.replace("int ", "int /* é */  "), text.replace(";", ";\n")][version]
            )

    def save(self, name, version):
        """In the editor, if one is running."""
        if self.client and (self.project / name).exists() and name in SOURCES:
            self.client.open(self.project / name)
            self.client.change(self.project / name, "int never_saved;\n")
            self.client.save(self.project / name, text_of(name, version))
        else:
            self.write(name, version)

    def delete(self, name):
        (self.project / name).unlink(missing_ok=True)

    def rename(self, old, new):
        if (self.project / old).exists():
            os.renames(self.project / old, self.project / new)

    def delete_folder(self, name):
        shutil.rmtree(self.project / name, ignore_errors=True)

    def set_flags(self, name, flags):
        self.flags[name] = flags
        self.project.compile(*(f"cc -Ihigh -Ilow -Ilate {flags} -c {name}" for name, flags in self.flags.items()))

    def index(self):
        self.project.output("index", "-j", self.jobs)

    def restart(self, how):
        if self.client and how == "kill":
            self.client.process.kill()
            self.client.process.wait()
        elif self.client:
            self.client.stop()
        self.client = None if how == "stop" else self.project.serve("-j", self.jobs)


files = st.sampled_from(HEADERS + SOURCES)
steps = st.one_of(
    st.tuples(st.sampled_from(["write", "save"]), files, st.integers(0, 5)),
    st.tuples(st.just("write"), st.sampled_from(HEADERS), st.integers(0, 5)),
    st.tuples(st.just("comment"), st.sampled_from(HEADERS[:4] + SOURCES[:1]), st.integers(0, 2)),
    st.tuples(st.just("delete"), files),
    st.tuples(st.just("rename"), st.sampled_from(HEADERS), st.sampled_from(HEADERS)),
    st.tuples(st.just("rename"), st.sampled_from(SOURCES), st.sampled_from(SOURCES)),
    st.tuples(st.just("delete_folder"), st.sampled_from(["high", "late", "low/sub"])),
    st.tuples(st.just("set_flags"), st.sampled_from(SOURCES), st.sampled_from(FLAGS)),
)
rounds = st.tuples(
    st.lists(steps, min_size=1, max_size=4), st.sampled_from(["index", "start", "kill", "stop", "go on"])
)


@seed(int(os.environ.get("EQUIVALENCE_SEED", "1")))
@settings(
    max_examples=int(os.environ.get("EQUIVALENCE_EXAMPLES", "8")),
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],  # each example takes seconds, so shrinking would take hours
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(rounds, min_size=2, max_size=4), st.integers(1, 3), st.sampled_from(["always", "auto", "never"]))
@example([([("comment", "low/a.h", 1)], "start"), ([("write", "high/sub/c.h", 1)], "go on")], 2, "always")
def test_the_index_equals_a_clean_build(history, jobs, layers):
    with tempfile.TemporaryDirectory() as folder, closing(Project(folder)) as project:
        world = World(project, jobs, layers)
        world.index()
        for changes, then in history:
            for action, *arguments in changes:
                getattr(world, action)(*arguments)
            if then == "index":
                world.index()
            elif then != "go on":
                world.restart(then)
        expected = clean_dump(project)
        if world.client:  # it has to get there by itself, so nothing here may parse
            eventually(lambda: status(project)["outstanding"], 0)
        assert project.output("dump", "-j", str(jobs)) == expected
