"""The example models, as functions from flags to their JSON output."""

import json

import pytest


@pytest.fixture
def cdc(program):
    return lambda *flags, **options: json.loads(program("examples/cdc")(*flags, **options).stdout)


@pytest.fixture
def three_domains(program):
    return lambda *flags: json.loads(program("examples/three_domains")(*flags).stdout)
