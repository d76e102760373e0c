"""Every request gets a reply, with the error codes of JSON-RPC and LSP."""

import pytest
from support.client import RequestError, at, eventually
from support.observe import Spy, many_callers, uses

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
NOT_INITIALIZED, CANCELLED, CONTENT_MODIFIED = -32002, -32800, -32801


def code_of(client, number):
    with pytest.raises(RequestError) as raised:
        client.result(number)
    return raised.value.code


def reply_to(client, body):
    since = len(client.messages)
    client.send_bytes(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    reply = client.wait_for(lambda message: "method" not in message, since)
    return reply["id"], reply["error"]["code"]


def test_early_and_late_requests(project):
    client = project.create(many_callers(1)).spawn()
    assert code_of(client, client.start_request("workspace/symbol", {"query": ""})) == NOT_INITIALIZED
    assert code_of(client, client.start_request("initialize", {"rootUri": 7})) == INVALID_PARAMS
    client.initialize()
    assert code_of(client, client.start_request("initialize", {})) == INVALID_REQUEST
    assert client.request("shutdown") is None
    assert code_of(client, client.start_request("workspace/symbol", {"query": ""})) == INVALID_REQUEST
    assert client.stop() == 0


def test_malformed_messages(project):
    client = project.create(many_callers(1)).serve()
    expected = {
        b"{not json": (None, PARSE_ERROR),
        b"": (None, PARSE_ERROR),
        b'"\xff"': (None, PARSE_ERROR),
        b"[" * 100_000: (None, PARSE_ERROR),
        b"[]": (None, INVALID_REQUEST),
        b'{"id": 901}': (901, INVALID_REQUEST),
        b'{"id": 902, "method": 5}': (902, INVALID_REQUEST),
        b'{"id": [], "method": "shutdown"}': (None, INVALID_REQUEST),
        b'{"id": 903, "method": "$/unknown"}': (903, METHOD_NOT_FOUND),
        b'{"id": "\\ud800", "method": "\\ud800"}': ("\ud800", METHOD_NOT_FOUND),
        b'{"id": 904, "method": "textDocument/references"}': (904, INVALID_PARAMS),
        b'{"id": 905, "method": "textDocument/hover", "params": {"position": 1}}': (905, INVALID_PARAMS),
    }
    assert {body: reply_to(client, body) for body in expected} == expected
    for method in ("textDocument/didOpen", "textDocument/didChange", "$/cancelRequest", "unknown"):
        client.notify(method, [None])
    assert uses(project, client, "api.h", "api(") == ["u0.c:2"]


def test_places_that_do_not_exist_have_no_answer(project):
    client = project.create(many_callers(1)).serve()
    uris = ["untitled:1", "file:///%00", "file:///%ff.c", (project / "absent.c").as_uri(), project.root.as_uri()]
    asked = [{"textDocument": {"uri": uri}, "position": {"line": 0, "character": 0}} for uri in uris]
    for params in [*asked, at(project / "u0.c", 2**31 - 1, 0), at(project / "u0.c", 1, 2**31 - 1)]:
        assert not client.request("textDocument/definition", params)


def test_waiting_requests_are_cancelled_outdated_or_ended(project):
    spy = Spy(project.create(many_callers(1)))
    spy.hold("u0.c")
    client, where = project.spawn(), at(*project.place("u0.c", "api("))
    client.initialize()
    client.open(project / "u0.c")
    cancelled, outdated = (client.start_request("textDocument/definition", where) for _ in range(2))
    client.notify("$/cancelRequest", {"id": cancelled})
    assert code_of(client, cancelled) == CANCELLED
    client.change(project / "u0.c", "int other;\n")
    client.request("xrefd/status")
    spy.release("u0.c")
    assert code_of(client, outdated) == CONTENT_MODIFIED
    spy.hold("u0.c")
    client.save(project / "u0.c", "int saved;\n")
    waiting = client.start_request("textDocument/definition", where)
    assert client.stop() == 0
    eventually(
        lambda: [sum(m.get("id") == n for m in client.messages) for n in (cancelled, outdated, waiting)], [1] * 3
    )
