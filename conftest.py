"""Shared by the tests and by the examples in docstrings."""

import pytest

import omicsbridge as ob
from tests.requirements import needs_for_example


@pytest.fixture(autouse=True)
def _examples(request, doctest_namespace):
    doctest_namespace["ob"] = ob
    if isinstance(request.node, pytest.DoctestItem):
        needs_for_example(request.node.name)
