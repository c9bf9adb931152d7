"""Shared by the tests and by the examples in docstrings."""

import pytest
from matplotlib import pyplot

import omicsbridge as ob
from tests.requirements import needs_for_example

pyplot.switch_backend("agg")


@pytest.fixture(autouse=True)
def _examples(request, doctest_namespace):
    doctest_namespace["ob"] = ob
    if isinstance(request.node, pytest.DoctestItem):
        needs_for_example(request.node.name)
    yield
    pyplot.close("all")
