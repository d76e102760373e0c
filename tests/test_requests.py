"""The shape of each answer over LSP. What the answers hold for each construct is tested in tests/cases."""

from contextlib import closing

import pytest
from support.client import RequestError, at, document
from support.project import Project

FILES = {
    "bank.h": """
        #pragma once
        namespace bank {
        struct Account {
          int balance;
          /// Takes *all* <b>money</b> [out](x).
          void withdraw(int amount = 1);
        };
        }
        int fee(); // in cents
    """,
    "bank.cpp": """
        #include "bank.h"
        void bank::Account::withdraw(int amount) {
          balance = balance - amount; // ``` stays code
          balance -= fee();
        }
    """,
    "app/main.cpp": """
        #include "../bank.h"
        static void pay(bank::Account &account) {
          /* é😀 */ account.withdraw(); account.withdraw(2);
        }
        int main() {
          bank::Account account;
          pay(account);
          account.withdraw(account.balance);
        }
    """,
}


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("bank"))) as project:
        yield project.create(FILES)


@pytest.fixture(scope="module")
def client(bank):
    return bank.serve("--stdio")


@pytest.fixture
def ask(bank, client):
    return lambda method, file, word, **more: client.request(method, at(*bank.place(file, word)) | more)


def span(line, start, end):
    return {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}


class TestReferences:
    def test_ordered_by_file_and_function_with_container_and_roles(self, bank, client):
        found = client.references(*bank.place("bank.h", "balance"))
        assert [(r["uri"].rpartition("/")[2], r["range"], r["containerName"], r["roles"]) for r in found] == [
            ("main.cpp", span(7, 27, 34), "main", ["read"]),
            ("bank.cpp", span(2, 2, 9), "bank::Account::withdraw", ["write"]),
            ("bank.cpp", span(2, 12, 19), "bank::Account::withdraw", ["read"]),
            ("bank.cpp", span(3, 2, 9), "bank::Account::withdraw", ["read", "write"]),
        ]

    @pytest.mark.parametrize(("encoding", "start"), [("utf-8", 23), ("utf-16", 20), ("utf-32", 19)])
    def test_columns_are_in_the_agreed_encoding(self, bank, encoding, start):
        client, path = bank.serve(encoding=encoding), bank / "app/main.cpp"
        assert client.capabilities["positionEncoding"] == encoding
        assert client.references(path, 2, start)[0]["range"] == span(2, start, start + 8)
        sections = client.request("xrefd/references", at(path, 2, start) | {"roles": ["call"]})["sections"]
        use = sections[0]["files"][0]["groups"][0]["uses"][0]
        assert (use["range"], use["match"]) == (span(2, start, start + 8), [start - 2, start + 6])
        client.stop()

    def test_are_not_capped(self, project):
        project.create({"a.c": "void f(void);\n" + "".join(f"void g{n}(void) {{ f(); f(); }}\n" for n in range(3000))})
        assert len(project.serve().references(project / "a.c", 0, 5)) == 6000

    def test_an_unknown_role_is_refused(self, bank, client):
        with pytest.raises(RequestError, match="roles"):
            client.references(*bank.place("bank.h", "balance"), roles=["purple"])

    def test_highlights_tell_reads_from_writes(self, ask):
        found = ask("textDocument/documentHighlight", "bank.cpp", "balance")
        assert [(each["range"], each["kind"]) for each in found] == [
            (span(2, 2, 9), 3),
            (span(2, 12, 19), 2),
            (span(3, 2, 9), 3),
        ]


@pytest.mark.parametrize(
    "method",
    [
        "definition",
        "declaration",
        "typeDefinition",
        "implementation",
        "references",
        "documentHighlight",
        "hover",
        "prepareCallHierarchy",
        "prepareTypeHierarchy",
    ],
)
def test_nothing_is_found_where_no_name_is(bank, client, method):
    assert not client.request(f"textDocument/{method}", at(bank / "bank.cpp", 4, 0))
    assert not client.request(f"textDocument/{method}", at(bank / "bank.cpp", 999, 999))


class TestHover:
    def test_signature_comment_peek_and_counts(self, ask):
        assert ask("textDocument/hover", "app/main.cpp", "withdraw")["contents"]["value"].split("\n\n") == [
            "```cpp\n// In bank::Account\nvoid bank::Account::withdraw(int amount)\n```",
            r"Takes \*all\* \<b\>money\<\/b\> \[out\]\(x\)\.",
            "---",
            "```cpp\nstatic void pay(bank::Account &account)\n"
            "  3  /* é😀 */ account.withdraw(); account.withdraw(2);\n```",
            "---",
            "3 uses in 2 functions in 1 file",
        ]

    def test_backticks_in_the_source_cannot_end_the_code_block(self, ask):
        value = ask("textDocument/hover", "bank.cpp", "balance")["contents"]["value"]
        assert "````cpp\nvoid bank::Account::withdraw" in value and "fee();\n````" in value

    def test_plain_text_for_a_client_without_markdown(self, bank):
        client = bank.spawn()
        client.initialize(capabilities={})
        client.wait_until_indexed()
        contents = client.request("textDocument/hover", at(*bank.place("bank.h", "fee")))["contents"]
        assert contents["kind"] == "plaintext" and contents["value"].startswith("int fee()\n\nin cents\n")
        client.stop()


class TestCalls:
    def test_one_item_for_each_caller_with_all_its_sites(self, ask, client):
        [item] = ask("textDocument/prepareCallHierarchy", "bank.h", "withdraw")
        assert (item["name"], item["detail"], item["selectionRange"]) == (
            "bank::Account::withdraw",
            "bank.cpp",
            span(1, 20, 28),
        )
        calls = client.request("callHierarchy/incomingCalls", {"item": item})
        assert [(call["from"]["name"], call["from"]["detail"], call["fromRanges"]) for call in calls] == [
            ("pay", "app/main.cpp", [span(2, 20, 28), span(2, 40, 48)]),
            ("main", "app/main.cpp", [span(7, 10, 18)]),
        ]

    def test_an_item_that_lost_its_data_still_works(self, ask, client):
        [item] = ask("textDocument/prepareCallHierarchy", "bank.h", "withdraw")
        [call] = client.request("callHierarchy/outgoingCalls", {"item": item | {"data": None}})
        assert (call["to"]["name"], call["fromRanges"]) == ("fee", [span(3, 13, 16)])

    def test_paths_start_at_the_function_around_the_cursor(self, ask):
        answer = ask("xrefd/callPaths", "app/main.cpp", "account;", to="fee")
        assert (answer["from"], answer["to"], answer["partial"]) == ("main", "fee", False)
        assert [(path[0]["callee"]["name"], path[0]["text"]) for path in answer["paths"]] == [
            ("bank::Account::withdraw", "account.withdraw(account.balance);"),
            ("pay", "pay(account);"),
        ]

    def test_a_path_to_no_function_is_refused(self, ask):
        with pytest.raises(RequestError, match="no function named nowhere"):
            ask("xrefd/callPaths", "app/main.cpp", "main", to="nowhere")


class TestSymbols:
    @pytest.mark.parametrize(
        ("query", "names"),
        [("withdraw", ["withdraw"]), ("WDRW", ["withdraw"]), ("Account::bal", ["balance"]), ("zzz", []), ("(", [])],
    )
    def test_workspace_symbols_are_matched_fuzzily(self, client, query, names):
        assert [symbol["name"] for symbol in client.request("workspace/symbol", {"query": query})] == names

    def test_system_symbols_can_be_searched_for_and_jumped_to(self, project):
        files = {"system/io.h": "int put(int);\nstatic int two(void) { return put(2); }\n"}
        project.create({**files, "a.c": "#include <io.h>\nint f(void) { return put(1); }\n"}, "cc -isystem system a.c")
        client, home = project.serve(), {"uri": (project / "system/io.h").as_uri(), "range": span(0, 4, 7)}
        assert [symbol["location"] for symbol in client.request("workspace/symbol", {"query": "put"})] == [home]
        assert client.request("textDocument/definition", at(*project.place("a.c", "put"))) == [home]

    def test_document_symbols_are_nested(self, bank, client):
        def tree(symbols):
            return {symbol["name"]: tree(symbol["children"]) for symbol in symbols}

        found = client.request("textDocument/documentSymbol", document(bank / "bank.h"))
        assert tree(found) == {"bank": {"Account": {"balance": {}, "withdraw": {}}}, "fee": {}}

    def test_a_client_can_turn_features_off_and_name_the_lens_command(self, bank):
        client = bank.spawn()
        client.initialize(initializationOptions={"disabledFeatures": ["hoverProvider"], "codeLensCommand": "my.show"})
        assert "hoverProvider" not in client.capabilities and client.capabilities["referencesProvider"]
        [lens] = client.request("textDocument/codeLens", document(bank / "bank.cpp"))
        command = client.request("codeLens/resolve", lens)["command"]
        assert (command["command"], command["arguments"][1]) == ("my.show", {"line": 1, "character": 20})
        client.stop()


class TestGroupedReferences:
    @staticmethod
    def lines(answer):
        files = [file for section in answer["sections"] if section["kind"] == "uses" for file in section["files"]]
        return [use["range"]["start"]["line"] for file in files for group in file["groups"] for use in group["uses"]]

    def test_shape(self, bank, ask):
        answer = ask("xrefd/references", "bank.h", "fee")
        assert (answer["name"], answer["summary"], answer["partial"]) == ("fee", "1 use in 1 function in 1 file", False)
        assert [section["kind"] for section in answer["sections"]] == ["declarations", "uses"]
        use = {"range": span(3, 13, 16), "text": "balance -= fee();", "match": [11, 14], "roles": ["call"]}
        group = {
            "name": "bank::Account::withdraw",
            "label": "Account::withdraw()",
            "kind": 6,
            "count": 1,
            "uses": [use],
        }
        file = {"uri": (bank / "bank.cpp").as_uri(), "path": "bank.cpp", "count": 1, "groups": [group]}
        assert answer["sections"][1] == {"kind": "uses", "title": "Uses", "count": 1, "files": [file]}

    @pytest.mark.parametrize(
        ("wanted", "lines"),
        [
            ({"roles": ["write"]}, [2, 3]),
            ({"path": "app/"}, [7]),
            ({"path": "!ma*.cpp"}, [2, 2, 3]),
            ({"text": "FEE"}, [3]),
            ({"text": "main"}, [7]),
        ],
    )
    def test_filters(self, ask, wanted, lines):
        assert self.lines(ask("xrefd/references", "bank.h", "balance", **wanted)) == lines

    def test_a_handle_stands_in_for_the_position(self, bank, client, ask):
        first = ask("xrefd/references", "bank.h", "balance")
        assert client.request("xrefd/references", document(bank / "bank.h") | {"handle": first["handle"]}) == first
        assert client.request("xrefd/references", document(bank / "bank.h") | {"handle": "rubbish"}) is None


def test_progress_begins_and_ends_even_with_nothing_to_do(bank, client):
    again = bank.serve()
    again.wait_for(
        lambda message: message.get("method") == "$/progress" and message["params"]["value"]["kind"] == "end"
    )
    assert again.received("$/progress")[0]["value"]["kind"] == "begin"
    assert again.received("xrefd/status")[0]["partial"] is True
    status = again.request("xrefd/status")
    assert (status["partial"], status["units"], status["outstanding"], status["error"]) == (False, 2, 0, None)
