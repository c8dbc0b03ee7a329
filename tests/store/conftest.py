import pytest
import stores

import hmstore as hm


@pytest.fixture
def data():
    return stores.sessions()


@pytest.fixture
def store(tmp_path, data):
    return hm.create(tmp_path / "study.hm", fps=30).write(data)
