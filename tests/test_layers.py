"""Shared header layers must never change an answer, and must be used where they cannot.

In each test a.c and b.c are plain users of common.h, so that a layer is built. The unit called odd differs from them.
"""

import re

import pytest

COMMON = """
    #ifndef COMMON_H
    #define COMMON_H
    void plain(void);
    void special(void);
    static inline void step(void) {
    #ifdef SPECIAL
      special();
    #else
      plain();
    #endif
    }
    #endif
"""
USER = '#include "common.h"\nvoid {name}(void) {{ step(); }}\n'


def assert_layers_change_nothing(project):
    plain = project.output("dump", "-j1", XREFD_LAYERS="never", XREFD_CACHE_DIR=f"{project.cache}-plain")
    assert project.output("dump", "-j1", XREFD_LAYERS="always") == plain


def layer_count(project, name):
    return int(re.search(r"shared layers: (\d+)", project.run("check", name, XREFD_LAYERS="always").stdout)[1])


@pytest.fixture
def layers(project):
    """Indexes with and without layers, checks that the answers are equal, and gives each unit's number of layers."""

    def index(files, odd_flags="", flags="", suffix=".c", others_share=True):
        sources = {name + suffix: USER.format(name=name) for name in ("a", "b", "odd")}
        compiler = "cc -Iinclude" if suffix == ".c" else "c++ -Iinclude"
        commands = [f"{compiler} {odd_flags if name.startswith('odd') else flags} {name}" for name in sources]
        project.create({"include/common.h": COMMON, **sources, **files}, *commands)
        assert_layers_change_nothing(project)
        assert bool(layer_count(project, "a" + suffix)) == others_share
        return layer_count(project, "odd" + suffix)

    return index


def test_units_with_the_same_headers_share(layers):
    assert layers({}) == 1


def test_never_means_never(project):
    project.create({"common.h": COMMON, "a.c": USER.format(name="a"), "b.c": USER.format(name="b")})
    assert "shared layers: 0" in project.output("check", "a.c", XREFD_LAYERS="never")


class TestInclusion:
    def test_with_a_forced_include(self, layers):
        forced = "-include forced.h"
        assert layers({"forced.h": "#pragma once\nvoid forced(void);\n"}, forced, forced) == 1

    def test_not_if_the_include_is_skipped(self, layers):
        assert layers({"odd.c": '#if 0\n#include "common.h"\n#endif\nstatic void plain(void) {}\n'}) == 0

    @pytest.mark.parametrize("block", ["namespace inner", 'extern "C"'])
    def test_not_if_it_is_included_inside_a_block(self, layers, block):
        files = {
            "odd.cpp": '#include "wrapper.h"\n',
            "wrapper.h": f'#pragma once\n{block} {{\n#include "common.h"\n}}\n',
        }
        assert layers(files, suffix=".cpp") == 0

    def test_not_the_same_layer_if_a_name_in_it_leads_to_another_file(self, layers, project):
        files = {
            "include/common.h": "#pragma once\n#include <port.h>\nstatic inline void step(void) { RUN(); }\n",
            "usual/port.h": "#pragma once\nvoid plain(void);\n#define RUN plain\n",
            "other/port.h": "#pragma once\nvoid special(void);\n#define RUN special\n",
        }
        layers(files, "-Iother", "-Iusual")  # it may get a layer of its own
        assert "step()" in project.output("callers", "special", XREFD_LAYERS="always")

    def test_another_search_path_that_finds_the_same_files(self, layers):
        assert layers({"other/unrelated.h": ""}, "-Iother") == 1

    def test_an_unguarded_file_may_lie_beneath_a_guarded_one(self, layers):
        files = {
            "include/common.h": '#pragma once\n#define X(n) void n(void);\n#include "names.def"\n#undef X\n',
            "include/names.def": "X(step)\n",
            "odd.c": '#include "common.h"\nvoid odd(void) {\n#define X(n) n();\n#include "names.def"\n}\n',
        }
        assert layers(files) == 1

    def test_an_unguarded_file_is_read_by_each_unit_itself(self, layers):
        text = '#include "common.h"\n#define NAME {0}\n#include "body.inc"\n'
        files = {f"{name}.c": text.format(name) for name in ("a", "b", "odd")}
        assert layers({**files, "body.inc": "void NAME(void) { step(); }\n"}) == 1


class TestMacros:
    def test_not_with_an_added_flag_that_the_header_tests(self, layers):
        assert layers({}, "-DSPECIAL") == 0

    def test_not_with_a_dropped_flag_that_the_header_tests(self, layers):
        assert layers({}, "", "-DSPECIAL") == 0

    def test_a_flag_that_the_header_ignores(self, layers):
        odd = USER.format(name="odd") + "#ifdef EXTRA\nvoid extra(void) { special(); }\n#endif\n"
        assert layers({"odd.c": odd}, "-DEXTRA") == 1

    def test_not_after_a_define_that_the_header_tests(self, layers):
        assert layers({"odd.c": "#define SPECIAL\n" + USER.format(name="odd")}) == 0

    def test_not_after_an_undef_of_a_flag(self, layers):
        assert layers({"odd.c": "#undef SPECIAL\n" + USER.format(name="odd")}, "-DSPECIAL", "-DSPECIAL") == 0

    def test_not_after_a_define_that_renames_a_function(self, layers):
        assert layers({"odd.c": "#define plain renamed\n" + USER.format(name="odd")}) == 0

    def test_a_define_that_the_header_ignores(self, layers):
        assert layers({"odd.c": "#define EXTRA 1\n" + USER.format(name="odd")}) == 1

    def test_not_after_a_header_that_defines_what_it_tests(self, layers):
        files = {
            "first.h": "#pragma once\n#define SPECIAL\n",
            "odd.c": '#include "first.h"\n' + USER.format(name="odd"),
        }
        assert layers(files) == 0

    def test_strings_may_differ(self, layers):
        common = "#pragma once\nvoid say(const char *);\nstatic inline void step(void) { say(MODULE); }\n"
        assert layers({"include/common.h": common}, '-DMODULE="odd"', '-DMODULE="usual"') == 1

    def test_not_if_the_string_names_a_header(self, layers):
        files = {
            "include/common.h": "#pragma once\n#include PORT\nstatic inline void step(void) { RUN(); }\n",
            "include/usual.h": "void plain(void);\n#define RUN plain\n",
            "include/other.h": "void special(void);\n#define RUN special\n",
        }
        assert layers(files, '-DPORT="other.h"', '-DPORT="usual.h"') == 0


class TestHoisting:
    """odd includes first.h ahead of common.h, so a layer puts the two in the other order."""

    @pytest.fixture
    def after(self, layers):
        def index(first, common=COMMON, suffix=".cpp"):
            odd = '#include "first.h"\n' + USER.format(name="odd")
            files = {"first.h": "#pragma once\n" + first, "include/common.h": common, "odd" + suffix: odd}
            return layers(files, suffix=suffix)

        return index

    def test_over_an_unrelated_header(self, after):
        assert after("void unrelated(int);\ninline void first() { unrelated(1); }\n") == 1

    def test_not_over_a_test_of_its_macros(self, after):
        assert after("void early();\n#ifndef COMMON_H\ninline void first() { early(); }\n#endif\n") == 0

    def test_not_over_a_word_that_it_makes_a_macro(self, after):
        assert after("void early();\n", "#pragma once\n#define early late\nvoid step();\n") == 0

    def test_not_over_a_call_that_its_overload_would_win(self, after):
        first = "void emit(long);\ninline void first() { emit(1); }\n"
        assert after(first, "#pragma once\nvoid emit(int);\nvoid step();\n") == 0

    def test_not_over_an_overload_that_would_win_its_call(self, after):
        assert after("void emit(int);\n", "#pragma once\nvoid emit(long);\ninline void step() { emit(1); }\n") == 0

    def test_not_over_a_name_that_would_hide_one_of_its_own(self, after):
        common = "#pragma once\nextern int level;\nnamespace app { inline int get() { return level; } }\nvoid step();\n"
        assert after("namespace app { extern int level; }\n", common) == 0

    def test_not_over_a_specialisation_that_it_would_pick(self, layers):
        files = {
            "trait.h": "#pragma once\ntemplate <class> struct Trait { static void run(); };\n",
            "first.h": '#pragma once\n#include "trait.h"\ntemplate <> struct Trait<int> { static void run(); };\n',
            "include/common.h": '#pragma once\n#include "../trait.h"\ninline void step() { Trait<int>::run(); }\n',
            "odd.cpp": '#include "first.h"\n' + USER.format(name="odd"),
        }
        assert layers(files, suffix=".cpp") == 0

    def test_not_over_the_first_declaration_of_its_static_function(self, after):
        assert after("static void step(void);\n", "#pragma once\nstatic void step(void) {}\n", ".c") == 0

    def test_over_the_same_typedef(self, after):
        common = "#pragma once\ntypedef int id;\nid step(void);\n"
        assert after("typedef int id;\nid first(void);\n", common, ".c") == 1


class TestErrors:
    def test_not_if_the_header_compiles_only_after_another(self, layers):
        common = "#pragma once\nstatic inline int step(void) { word w = 0; return w; }\n"
        odd = '#include "types.h"\n' + USER.format(name="odd")
        files = {"include/common.h": common, "types.h": "#pragma once\ntypedef int word;\n", "odd.c": odd}
        assert layers(files, others_share=False) == 0

    def test_an_error_in_the_unit_itself(self, layers):
        assert layers({"odd.c": USER.format(name="odd") + "void broken(void) { int x = ; plain(); }\n"}) == 1


class TestVariants:
    """Two units rename a call in common.h. A plain parse of one shows that the other needs only another record."""

    @pytest.fixture
    def layers_of_both(self, project):
        def index(common, firsts=("first.h", "first.h")):
            files = {"base.h": "#pragma once\nvoid plain(void), special(void);\n"}
            files["common.h"] = f'#pragma once\n#include "base.h"\n{common}\n'
            files |= {f"{name}.c": USER.format(name=name) for name in "abcd"}
            for name, first in zip(("odd1", "odd2"), firsts, strict=True):
                files[first] = '#pragma once\n#include "base.h"\n#define plain special\n'
                files[f"{name}.c"] = f'#include "{first}"\n' + USER.format(name=name)
            assert_layers_change_nothing(project.create(files))
            return sorted(layer_count(project, name) for name in ("odd1.c", "odd2.c"))

        return index

    def test_inside_a_body(self, layers_of_both, project):
        assert layers_of_both("static inline void step(void) { plain(); }") == [0, 2]
        assert "step()" in project.output("callers", "special")

    def test_not_with_an_equal_macro_from_another_header(self, layers_of_both):
        assert layers_of_both("static inline void step(void) { plain(); }", ("one.h", "two.h")) == [0, 0]

    def test_not_where_other_files_could_see_it(self, layers_of_both):
        assert layers_of_both("void step(void);\nstatic void (*const chosen)(void) = plain;") == [0, 0]


class TestOneRecordForAHeader:
    """Whatever else a unit has seen or instantiated, a header that means the same has the same occurrences."""

    @pytest.mark.parametrize(
        ("common", "odd"),
        [
            (
                "template <class T> struct Box;\nusing Ints = Box<int>;\nstruct Part { ~Part(); };\n"
                "template <class T> struct Box { Part part; };\nstruct Holder { Ints ints; };\n",
                "void odd() { Holder holder; }",
            ),
            (
                "struct Key {};\ntemplate <class T> struct Tree { template <class U> void put(T, U) {} };\n",
                "template struct Tree<Key>;",
            ),
            (
                "struct Key {};\ntemplate <class T> struct Tree { void put(T *); };\n",
                "template <> void Tree<Key>::put(Key *) {}",
            ),
            (
                "namespace lib { struct Item {}; }\nusing lib::Item;\n"
                "template <class T> void put(T) { Item item; (void)sizeof(Item); }\n",
                "void odd() { put(1); put('c'); }",
            ),
            (
                "struct Job { Job(int); };\ntemplate <class... A> Job make(A &&...a) { return Job(a...); }\n"
                "template <class T> void never(T) { make(1); }\n",
                "void odd() { make(2); }",
            ),
        ],
        ids=["implicit destructor", "explicit instantiation", "specialised member", "type in a template", "forwarder"],
    )
    def test_with_instantiations(self, layers, common, odd):
        files = {
            "include/common.h": f"#pragma once\nvoid step();\n{common}",
            "odd.cpp": f'#include "common.h"\n{odd}\n',
        }
        assert layers(files, suffix=".cpp") == 1


@pytest.mark.parametrize(
    "typedef", ["typedef unsigned id;", "#ifdef WIDE\ntypedef long id;\n#else\ntypedef unsigned id;\n#endif"]
)
def test_system_headers_that_offer_the_same_definition(layers, project, typedef):
    offer = f"#ifndef HAS_ID\n{typedef}\n#define HAS_ID\n#endif\n"
    files = {
        "system/first.h": f"#pragma once\n{offer}",
        "system/second.h": f"#pragma once\n{offer}",
        "include/common.h": "#pragma once\n#include <second.h>\nid step(void);\n",
        "odd.c": "#include <first.h>\n" + USER.format(name="odd"),
    }
    assert layers(files, "-isystem system", "-isystem system") == 1
    [definition] = project.output("def", "id", "--format", "vimgrep").splitlines()
    assert "first.h" in definition
    assert "unsigned" in definition


class TestConfiguration:
    """autoconf writes a config.h without a guard, which decides what the system's headers declare."""

    CONFIG = "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE 1\n#endif\n" + "".join(
        f"#define HAVE_{n} 1\n" for n in "ABCDEFGH"
    )
    START = "#ifdef HAVE_CONFIG_H\n#include <config.h>\n#endif\n#if HAVE_A\n#include <string.h>\n#endif\n"

    @pytest.fixture
    def configured(self, layers):
        def index(ending):
            files = {
                f"{name}.c": f"{self.START}void *{name}(void) {{ return memmem; }}\n" for name in ("a", "b", "odd")
            }
            files["odd.c"] += ending
            return layers({"include/config.h": self.CONFIG, **files}, "-DHAVE_CONFIG_H", "-DHAVE_CONFIG_H")

        return index

    def test_is_shared_with_what_it_selects(self, configured):
        assert configured("") == 1

    def test_not_if_it_is_read_again(self, configured):
        assert configured("#undef HAVE_B\n#include <config.h>\n#ifdef HAVE_B\nint has_b;\n#endif\n") == 0


def test_an_overload_that_lost_once_costs_the_next_unit_no_layer(project):
    files = {
        "common.h": "#pragma once\nvoid emit(int);\ninline void step() { emit(1); }\n",
        "first.h": "#pragma once\nvoid emit(long);\n",
        **{f"{name}.cpp": USER.format(name=name) for name in "abcd"},
        **{f"{name}.cpp": '#include "first.h"\n' + USER.format(name=name) for name in ("odd1", "odd2")},
    }
    assert_layers_change_nothing(project.create(files))
    assert sorted(layer_count(project, name) for name in ("odd1.cpp", "odd2.cpp")) == [0, 2]


def test_a_unit_with_a_macro_of_its_own_shares_the_headers_that_ignore_it(layers):
    user = '#include "base.h"\n' + USER
    files = {"base.h": "#pragma once\nvoid base(void);\n", **{f"{name}.c": user.format(name=name) for name in "ab"}}
    assert layers({**files, "odd.c": "#define SPECIAL\n" + user.format(name="odd")}) == 1


def test_what_a_system_header_offers_is_never_judged_by_one_unit(project):
    start = '#include "first.h"\n#include <offers.h>\n'
    files = {
        "system/offers.h": "#pragma once\n#ifdef WANTED\n#define EXTRA\n#endif\n",
        "first.h": "#pragma once\n#define WANTED\n",
        **{f"{name}.c": "#include <offers.h>\n" for name in "abcd"},
        "larger.c": start + "// The larger source is parsed first, and makes no use of the offer.\n",
        "user.c": start + "#ifdef EXTRA\nint extra;\n#endif\n",
    }
    project.create(files, *(f"cc -isystem system {name}" for name in files if name.endswith(".c")))
    assert_layers_change_nothing(project)


def test_units_that_need_one_system_header_first_get_layers_of_their_own(project):
    starts = {"plain": "", "one": "#include <fcntl.h>\n", "other": "#include <sys/file.h>\n"}
    files = {f"{name}{n}.c": start + '#include "compat.h"\n' for name, start in starts.items() for n in range(3)}
    project.create({"compat.h": "#pragma once\n#ifndef O_DIRECTORY\n#define O_DIRECTORY 0\n#endif\n", **files})
    assert_layers_change_nothing(project)
    assert all(layer_count(project, name) for name in files)


def test_a_name_that_is_spelled_with_its_digits_keeps_them_beside_a_counter(project):
    kinds = "#define KINDS X(TCP) X(TCP6)\n#define X(name) name,\nenum { KINDS };\n#undef X\n"
    project.create({"kinds.h": kinds, "a.c": '#include "kinds.h"\n#define X(name) __COUNTER__\nint six = TCP6;\n'})
    assert "a.c:3" in project.output("refs", "TCP6", "--format", "vimgrep")
    assert "a.c:3" not in project.output("refs", "TCP", "--format", "vimgrep")
