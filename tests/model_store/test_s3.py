"""What is particular to S3: its bill, its errors and its variables."""

import re

import pytest

from app.models.registry import Registry
from forecasting.errors import StoreError
from model_store.changes import POLLS_PER_LISTING
from model_store.objects import Objects
from model_store.store import Store
from tests.models import copy_version
from tests.processes import free_port


def test_an_idle_poll_is_one_read_and_unannounced_changes_are_still_found(zoo, s3):
    store, objects = Store(s3.location), Objects(s3.location)
    registry = Registry(store, "cpu", 1)

    def requests_in(polls):
        # moto logs a request before it answers.
        before = len(s3.log)
        for _ in range(polls):
            registry.refresh()
        return re.findall(r"([A-Z]+) (/\S*) HTTP", s3.log[before:])

    for name in "abc":
        store.promote(name, copy_version(zoo, "naive", store, name))
    registry.refresh()
    assert requests_in(5) == [("GET", "/bucket/some/prefix/_changed")] * 5
    assert len(requests_in(POLLS_PER_LISTING)) == POLLS_PER_LISTING + 1

    store.promote("a", copy_version(zoo, "ridge", store, "a"))
    registry.refresh()
    assert registry.listing("a").serving["default"].manifest.version == 2

    for item in objects.under("b"):
        objects.create(item["path"].replace("b/", "copied/", 1), objects.read(item["path"]))
        objects.delete(item["path"])
    requests_in(POLLS_PER_LISTING)
    assert [name for name, listing in registry.listings.items() if listing.serving] == ["a", "c", "copied"]


def test_errors_keep_their_code_and_aws_variables_are_obeyed(zoo, s3, monkeypatch, unpublished):
    with pytest.raises(StoreError, match=r"NoSuchBucket: The specified bucket does not exist\. The model is kept in"):
        copy_version(zoo, "naive", Store("s3://absent"))
    assert list(Store(str(unpublished)).catalog("m").versions) == [1]

    def folders(**variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            return Store(s3.location).folders()

    copy_version(zoo, "naive", Store(s3.location))
    # Nothing listens at this endpoint, and moto also answers as a proxy.
    assert folders(AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}", AWS_PROXY_URL=s3.url) == ["m"]
    with pytest.raises(StoreError, match="AWS_ALLOW_HTTP"):
        folders(AWS_ALLOW_HTTP="false")
    with pytest.raises(StoreError, match='"soon" as Duration'):
        folders(AWS_TIMEOUT="soon")
    s3.freeze()
    with pytest.raises(StoreError, match="no answer within AWS_TIMEOUT"):
        folders(AWS_TIMEOUT="10ms")
