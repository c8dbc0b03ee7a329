"""These need a MinIO server, which .ci/run starts on loopback and names in HMSTORE_TEST_S3."""

import os
import uuid

import pytest
from stores import check_compacting_beside_writers, check_four_writers, peak, same

import hmstore as hm
from hmstore.errors import StoreError


@pytest.fixture
def address(need, monkeypatch):
    endpoint = os.environ.get("HMSTORE_TEST_S3")
    need(endpoint, "HMSTORE_TEST_S3 names no MinIO server")
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
    monkeypatch.delenv("AWS_SESSION_TOKEN", raising=False)
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", os.environ["MINIO_ROOT_USER"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", os.environ["MINIO_ROOT_PASSWORD"])
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return f"s3://hmstore/{uuid.uuid4().hex}"


def test_a_store_lives_its_whole_life_on_s3(address, data, tmp_path):
    hm.create(address).write(data).apply(peak, "pose")
    store = hm.open(address).tag("paper")
    same(hm.open(store.export(tmp_path / "out.zip"))["peak"], peak(data.pose))
    assert store.remove("a", confirm=True).tags == ["paper"]
    same(hm.open(address)["peak"], peak(data.pose)[[0, 2]])
    with pytest.warns(UserWarning, match="less 1 session"):
        same(hm.open(address, version="paper")["peak"], peak(data.pose)[[0, 2]])
    store.drop("peak").drop("pose")
    assert store.compact().size > 0 and store.compact(confirm=True).size > 0 and not store.compact()
    assert store.verify() == []


def test_compacting_harms_no_writer(address):
    check_compacting_beside_writers(address)


def test_four_processes_lose_none_of_a_hundred_commits(address):
    check_four_writers(address)


def test_a_wrong_address_or_key_is_explained(address, monkeypatch):
    with pytest.raises(StoreError, match="Check the address"):
        hm.open(address)
    hm.create(address)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not the right one")
    with pytest.raises(StoreError, match="credentials"):
        hm.open(address)
