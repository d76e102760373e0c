"""The command-line options that choose what to measure."""

from pathlib import Path

from corpora import CORPORA, Corpus


def add_corpus_options(parser):
    parser.add_argument("corpora", nargs="*", metavar="CORPUS", help=", ".join(CORPORA))
    other = parser.add_argument_group("any other project")
    other.add_argument("--root", type=Path, help="its top folder")
    other.add_argument("--database", type=Path, help="the folder of compile_commands.json; by default the root")
    other.add_argument("--file", help="a source file, from the root, that calls both functions")
    other.add_argument("--rare", metavar="NAME", help="a function with few uses")
    other.add_argument("--common", metavar="NAME", help="a function with many uses")
    other.add_argument("--use", metavar="CODE", help="a statement that uses the rare one; by default '(void)&NAME;'")
    other.add_argument("--name", help="for its figures and caches; by default the root's name")


def chosen_corpora(parser, options, default=()):
    if unknown := [name for name in options.corpora if name not in CORPORA]:
        parser.error(f"no corpus is called {unknown[0]}; there are {', '.join(CORPORA)}")
    chosen = [CORPORA[name] for name in options.corpora]
    if options.root:
        chosen.append(other_project(parser, options))
    elif options.file or options.rare or options.common or options.database:
        parser.error("another project needs --root")
    return chosen or [CORPORA[name] for name in default] or parser.error("name a corpus, or give --root")


def other_project(parser, options):
    if not (options.file and options.rare and options.common):
        parser.error("--root needs --file, --rare and --common")
    root = options.root.resolve()
    name = options.name or root.name
    if name in CORPORA:
        parser.error(f"{name} would share the caches of the corpus of that name; give another --name")
    commands = (options.database or root) / "compile_commands.json"
    for path in (commands, root / options.file):
        if not path.is_file():
            parser.error(f"{path} is missing")
    use = options.use or f"(void)&{options.rare};"
    return Corpus(name, root, commands, options.file, options.rare, options.common, use)
