"""Keys, addresses and what a service may answer, seen through `--dry-run`."""

import email.utils
import itertools
import threading
import time

import pytest
from harness import NOWHERE

from clouds import Vast

VAST_FILE, OLD_VAST_FILE = "config/vastai/vast_api_key", ".vast_api_key"
SESSION_FILE = "config/vastai/vast_tfa_key"
RUNPOD_FILE = ".runpod/config.toml"


def quote_with_key_file(renter, name, content, **more):
    file = renter.queue.folder / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    unset = {"HOME": str(renter.queue.folder), "VAST_API_KEY": "", "RUNPOD_API_KEY": ""}
    return renter.quote(env=unset, **more)


def gaps(requests):
    return [later.at - earlier.at for earlier, later in itertools.pairwise(requests)]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        (VAST_FILE, "{}", "ascii"),
        (VAST_FILE, ' "{}"\r\n', "utf-8-sig"),
        (VAST_FILE, "{}\r\n", "ascii"),
        (OLD_VAST_FILE, "{}\n\n", "ascii"),
    ],
)
def test_a_vast_key_is_read_as_people_save_it(vast, name, text, encoding):
    content = text.format(vast.cloud.key).encode(encoding)

    assert "would rent" in quote_with_key_file(vast, name, content)


@pytest.mark.parametrize(
    "text",
    [
        "apikey = '{}'\napiurl = 'https://example.invalid'\n",
        '# apikey = "old"\r\napiKey="{}" # new\r\n',
        'apikey = ""\n[work]\napi_key = "other"\n\n[default]\napi_key = "{}"\n',
    ],
)
def test_a_runpod_key_is_read_from_either_tools_settings(runpod, text):
    content = text.format(runpod.cloud.key).encode()

    assert "would rent" in quote_with_key_file(runpod, RUNPOD_FILE, content)


def test_two_factor_login_needs_the_vendors_session_and_an_expired_one_is_passed_over(vast):
    cloud, key = vast.cloud, vast.cloud.key.encode()
    cloud.session_key = "session-new"
    assert "run 'vastai tfa login'" in quote_with_key_file(vast, VAST_FILE, key, code=1)
    assert "would rent" in quote_with_key_file(vast, SESSION_FILE, b"session-new")
    assert "run 'vastai tfa login'" in quote_with_key_file(
        vast, SESSION_FILE, b"session-old", code=1
    )

    cloud.session_key = None
    assert "would rent" in quote_with_key_file(vast, SESSION_FILE, b"session-old")
    assert "has expired; log in again" in quote_with_key_file(vast, VAST_FILE, b"", code=1)


def test_a_missing_key_names_where_to_put_one(renter):
    said = quote_with_key_file(renter, VAST_FILE, b"\n", code=1)

    assert f"there is no API key; set {renter.provider.upper()}_API_KEY, or put" in said
    assert not renter.cloud.requests


def test_a_key_cannot_add_a_header(vast):
    said = quote_with_key_file(vast, VAST_FILE, b"hunter2\r\nHost: other", code=1)

    assert "vast_api_key' holds more than a key" in said
    assert "hunter2" not in said
    assert not vast.cloud.requests


def test_a_wrong_key_is_tried_once_and_not_shown_though_the_service_repeats_it(renter):
    variable = f"{renter.provider.upper()}_API_KEY"

    said = renter.quote(env={variable: "hunter2"}, code=1)

    assert f"the key in {variable} is refused" in said
    assert "hunter2" not in said
    assert len(renter.cloud.requests) == 1


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        # Each still leads to the stand-in, or to no host at all.
        ("http://0.0.0.0:{}", "the key would travel unencrypted"),
        ("http://me:hunter2@127.0.0.1:{}", "must be a plain address"),
        ("ftp://127.0.0.1:{}", "must be a plain address"),
        ("127.0.0.1:{}", "must be a plain address"),
    ],
)
def test_an_unsafe_address_is_refused(vast, address, complaint):
    port = vast.cloud.url.rpartition(":")[2]

    said = vast.quote(env={"VAST_URL": address.format(port)}, code=1)

    assert complaint in said
    assert "hunter2" not in said
    assert not vast.cloud.requests


def test_an_address_may_end_as_the_vendor_writes_it_and_loopback_needs_no_proxy(runpod):
    env = {"RUNPOD_URL": runpod.cloud.url + "/v2/", "http_proxy": NOWHERE, "no_proxy": ""}

    assert "would rent" in runpod.quote(env=env | {"NO_PROXY": ""})


def test_the_certificate_and_its_name_are_checked(vast_over_tls):
    cloud = vast_over_tls.cloud
    trust = {"CURL_CA_BUNDLE": "", "SSL_CERT_FILE": str(cloud.certificate)}
    other_name = {"VAST_URL": cloud.url.replace("127.0.0.1", "localhost")}

    assert "self-signed certificate" in vast_over_tls.quote(code=1)
    assert "localhost" in vast_over_tls.quote(env=trust | other_name, code=1)
    assert not cloud.requests
    assert "would rent" in vast_over_tls.quote(env=trust)


def test_a_redirect_is_not_followed(vast, tmp_path):
    with Vast(tmp_path / "other") as other:
        vast.cloud.fail("search", 307, headers={"Location": other.url + "/api/v0/bundles/"})

        assert "HTTP 307; a redirect is never followed" in vast.quote(code=1)
        assert not other.requests


@pytest.mark.parametrize(
    ("status", "body", "shown"),
    [
        (400, {"success": False, "error": "invalid_args", "msg": "no"}, "'invalid_args: no'"),
        (400, {"detail": [{"msg": "one"}], "errors": ["two"], "error": None}, "'one: two'"),
        (400, {"error": {"message": "nested"}, "instance_api_key": "hunter2"}, "'nested'"),
        (400, b'{"instance_api_key": "hunter2", "ms', "HTTP 400\n"),
        (400, b"\x1b[2Jplain\xff\nmore", r"'\x1b[2Jplain\xff'"),
        (200, {"success": False, "msg": "busy"}, "HTTP 200, 'busy'"),
        (200, b"<html>Log in to the hotel's network</html>", "with no list of offers"),
        (200, {"offers": [None, 7, {"id": 1, "dph_total": None}]}, "has no offer of"),
        (402, {"detail": "balance"}, "add credit"),
    ],
    ids=itertools.count(),
)
def test_an_error_of_any_shape_is_explained_safely(vast, status, body, shown):
    vast.cloud.fail("search", status, body)

    said = vast.quote(code=1)

    assert shown in said
    assert "hunter2" not in said


def test_a_read_is_tried_again_after_growing_pauses(vast):
    vast.cloud.fail("search", 429, b"API requests too frequent")
    vast.cloud.fail("search", None)
    vast.cloud.fail("search", 500)

    assert "would rent" in vast.quote()
    first, second, third = gaps(vast.cloud.asked("search"))
    assert (first >= 0.49, second >= 0.99, third >= 1.99) == (True, True, True)


def test_a_reply_past_the_limit_is_dropped_and_the_tries_have_an_end(vast):
    vast.cloud.fail("search", 200, b" " * (17 << 20), times=99)

    assert "larger than the limit of 16M" in vast.quote(code=1)
    assert len(vast.cloud.requests) == 4


def test_a_request_that_hangs_is_given_up_and_tried_again(vast):
    is_over = threading.Event()
    vast.cloud.hook = lambda request, _: request is vast.cloud.requests[0] and is_over.wait()

    said = vast.quote(env={"JQ_API_TIMEOUT": "1s"}, timeout=50)
    is_over.set()

    assert "would rent" in said
    assert len(vast.cloud.asked("search")) > 1
    assert "JQ_API_TIMEOUT: " in vast.quote(env={"JQ_API_TIMEOUT": "soon"}, code=1)


def test_a_spent_quota_of_searches_is_not_tried_again_at_once(vast):
    vast.cloud.rows_left = 0

    assert "quota exceeded'; its rate limit asks for a pause" in vast.quote(code=1)
    assert len(vast.cloud.requests) == 1


@pytest.mark.parametrize("headers", [{"Retry-After": 1}, {"RateLimit": '"minute";r=0;t=1'}])
def test_the_pause_that_a_service_asks_for_is_kept(runpod, headers):
    runpod.cloud.fail("cpus", 429, headers=headers)

    assert "would rent" in runpod.quote()
    assert gaps(runpod.cloud.requests)[0] >= 0.99


def test_a_long_pause_is_reported_and_not_sat_out(runpod):
    later = email.utils.formatdate(time.time() + 500, usegmt=True)
    runpod.cloud.fail("cpus", 429, headers={"Retry-After": later})

    assert "its rate limit asks for a pause of" in runpod.quote(code=1)
    assert len(runpod.cloud.requests) == 1
