"""Runs each file in tests/cases against a real server."""

from pathlib import Path

import pytest
from support.cases import Case, Examiner


def runs():
    for path in sorted(Path(__file__).with_name("cases").glob("*.txt")):
        case = Case(path)
        yield pytest.param(case, "auto", id=path.stem)
        if case.unit_count > 1:
            yield pytest.param(case, "always", id=f"{path.stem}-on-layers")


@pytest.mark.parametrize(("case", "layers"), list(runs()))
def test_case(project, case, layers):
    marks = case.write(project)
    client = project.serve("-j", "1", XREFD_LAYERS=layers)
    status = client.request("xrefd/status")
    if status["failed"] or bool(status["withErrors"]) != ("Has errors." in case.prose):
        pytest.fail(project.output("status"), pytrace=False)
    complaints = list(filter(None, map(Examiner(project, client, marks).complaint, case.expectations)))
    if complaints:
        pytest.fail("\n".join(complaints), pytrace=False)
