"""Sources as people save them. Each is queried on disk, and again after a save that shifts it."""

import pytest
from support.client import at, document

# What stands between the declaration and the call's line, and before the call; then the call's UTF-16 column.
FORMS = {
    "crlf": (b"\r\n", b"", 0),
    "lone cr": (b"\r", b"", 0),
    "latin-1": (b"\n", b"/*caf\xe9*/", 8),
    "wide": (b"\n", "/*漢😀*/".encode(), 7),
    "tabs and form feeds": (b"\f\n", b"\t\f\t", 3),
    "a very long line": (b"\n", b" " * 200_000, 200_000),
}


@pytest.mark.parametrize("bom", [b"", b"\xef\xbb\xbf"], ids=["plain", "bom"])
def test_positions_hold(project, bom):
    def text(number, newline, lead):
        return b"int api%d(void); int use%d(void) { return" % (number, number) + newline + lead + b"api%d(); }" % number

    texts = {f"u{number}.c": text(number, *form[:2]) for number, form in enumerate(FORMS.values())}
    client = project.create({name: bom + content for name, content in texts.items()}).serve()
    for (name, content), (form, (newline, _, column)) in zip(texts.items(), FORMS.items(), strict=True):
        for shift in range(2):
            (use,) = client.references(project / name, shift, 4)
            (declaration,) = client.request("textDocument/definition", at(project / name, shift + 1, column))
            assert use["range"]["start"] == {"line": shift + 1, "character": column}, form
            assert declaration["range"]["start"] == {"line": shift, "character": 4}, form
            project.write(name, bom + newline + content)
            client.notify("textDocument/didSave", document(project / name))
