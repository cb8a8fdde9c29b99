"""Where endpoints and credentials come from, and where they never go."""

import contextlib
import datetime
import re
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from gateway import Gateway
from harness import processes
from harness.cues import pause_before
from harness.hadoop import write_site
from harness.s3 import KEY_ID, SECRET
from harness.zookeeper import walk

ROWS = b"a\n1\n2\n"


def stats(box, url, **variables):
    words = ["stats", "--input", url, "--output", f"out-{len(box.commands)}"]
    return box.command(*words, "--zk", box.zookeeper.address + box.chroot, variables=variables)


@pytest.fixture
def keyless(box, s3):
    """The URL of a file, with no keys among the variables."""
    del box.environment["AWS_ACCESS_KEY_ID"], box.environment["AWS_SECRET_ACCESS_KEY"]
    return s3.write("a.csv", ROWS)


@pytest.fixture
def mock():
    with contextlib.closing(Gateway()) as gateway:
        yield gateway


def test_a_profile(box, s3, keyless, mock):
    endpoint = box.environment.pop("AWS_ENDPOINT_URL")
    (box.folder / ".aws").mkdir()
    (box.folder / ".aws/config").write_text(
        f"[default]\nendpoint_url = {endpoint}\ncredential_process = some-program\n"
        f"# A comment\n[profile work]\nregion=eu-west-3\nendpoint_url = {endpoint}/\n"
        f"dynamodb =\n  region = us-west-1\n\n  endpoint_url = http://{mock.address}\n"
    )
    (box.folder / ".aws/credentials").write_text(
        f"[work]\r\naws_access_key_id = {KEY_ID}\r\naws_secret_access_key = {SECRET} \r\n"
    )
    stats(box, keyless, AWS_PROFILE="work").exits(0)
    assert all("/eu-west-3/s3/" in each.headers["authorization"] for each in s3.gateway.exchanges)
    stats(box, keyless).exits(2, "credential_process", "export-credentials")
    stats(box, keyless, AWS_PROFILE="play").exits(2, "no such profile")


def test_a_web_identity_is_renewed_with_the_newest_token(box, s3, keyless, mock, puppet):
    def grant(_):
        # Keys that are about to expire.
        expiry = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        keys = f"<AccessKeyId>{KEY_ID}</AccessKeyId><SecretAccessKey>{SECRET}</SecretAccessKey>"
        return 200, {}, f"<R><C>{keys}<Expiration>{expiry}</Expiration></C></R>".encode()

    mock.before = grant
    token = box.folder / "token"
    token.write_text("first+token\n")
    box.environment |= {
        "AWS_ENDPOINT_URL_STS": f"http://{mock.address}",
        "AWS_WEB_IDENTITY_TOKEN_FILE": str(token),
        "AWS_ROLE_ARN": "arn:aws:iam::1:role/a",
    }
    job = box.start(puppet, pause_before(3), output=f"{s3.url}/out").await_pause(3)
    (box.folder / "next").write_text("second")
    (box.folder / "next").replace(token)
    job.release()
    job.exits(0)
    forms = [parse_qs(exchange.body.decode()) for exchange in mock.exchanges]
    assert forms[0]["RoleArn"] == ["arn:aws:iam::1:role/a"]
    assert [forms[at]["WebIdentityToken"] for at in (0, -1)] == [["first+token"], ["second"]]

    mock.before = lambda _: (400, {}, b"<E><Code>InvalidIdentityToken</Code><M>second</M></E>")
    assert "second" not in stats(box, keyless).exits(75, "InvalidIdentityToken").stderr


def packets_without_a_route():
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    return int(values[names.index("OutNoRoutes")])


def test_without_credentials_nobody_else_is_asked(box, keyless):
    before = packets_without_a_route()
    stats(box, keyless).exits(75, "AccessDenied", "no credentials were found")
    assert packets_without_a_route() == before


def test_what_the_server_refuses(box, s3, mock):
    url = s3.write("a.csv", ROWS)
    wrong = stats(box, url, AWS_SECRET_ACCESS_KEY="misremembered")
    assert "misremembered" not in wrong.exits(75, url, "SignatureDoesNotMatch").stderr
    stats(box, "s3://other-bucket/a.csv").exits(2, "there is no such bucket")
    assert SECRET not in stats(box, f"s3://{KEY_ID}:{SECRET}@bucket/a").exits(2).stderr

    elsewhere = {"x-amz-bucket-region": "eu-north-1", "location": f"http://{s3.gateway.address}/x"}
    mock.before = lambda _: (301, elsewhere, b"")
    stats(box, url, AWS_ENDPOINT_URL=f"http://{mock.address}").exits(75, "AWS_REGION=eu-north-1")
    assert not s3.gateway.seen("/x$")


def test_a_named_file_needs_no_permission_to_list(box, s3):
    url = s3.write("a.csv", ROWS)
    denial = (403, {}, b"<Error><Code>AccessDenied</Code></Error>")

    def deny(pattern):
        s3.gateway.before = lambda exchange: denial if re.search(pattern, exchange.line) else None

    deny("pig_header|list-type")
    stats(box, url).exits(0)
    deny("pig_header")
    stats(box, url).exits(75, ".pig_header", "AccessDenied")


def test_credentials_stay_in_the_environment(box, s3, puppet):
    job = box.start(puppet, pause_before(3), output=f"{s3.url}/out").await_pause(3)
    texts = [" ".join(processes.command_line(pid)).encode() for pid in job.pids()]
    with box.owner() as client:
        texts += [client.get(path)[0] or b"" for path in walk(client, box.run_path())]
    job.release()
    job.exits(0)
    texts += s3.contents().values()
    texts += [path.read_bytes() for path in box.folder.rglob("*") if path.is_file()]
    assert any(s3.url.encode() in text for text in texts)
    assert not [text for text in texts if SECRET.encode() in text or KEY_ID.encode() in text]


def test_a_cluster_that_needs_kerberos(box, mock):
    mock.before = lambda _: (401, {"www-authenticate": "Negotiate"}, b"")
    stats(box, f"webhdfs://{mock.address}/a").exits(2, "needs Kerberos")
    site = {"fs.defaultFS": "hdfs://127.0.0.1:1", "dfs.namenode.http-address": mock.address}
    write_site(box.folder / "core-site.xml", site | {"hadoop.security.authentication": "kerberos"})
    mock.exchanges.clear()
    stats(box, "hdfs:///a", HADOOP_CONF_DIR=str(box.folder)).exits(2, "needs Kerberos")
    assert not mock.exchanges


def test_the_hadoop_user(box, hdfs):
    hdfs.write("a.csv", ROWS)
    hdfs.server.call("PUT", hdfs.root, "SETPERMISSION", permission="700")
    stats(box, f"hdfs://{hdfs.root}/a.csv").exits(0)
    stats(box, f"hdfs://{hdfs.root}/a.csv", HADOOP_USER_NAME="guest").exits(75, "user=guest")


def test_httpfs_is_read_but_not_written(box, hdfs):
    hdfs.write("a.csv", ROWS)
    with hdfs.server.httpfs() as address:
        root = f"webhdfs://{address}{hdfs.root}"
        stats(box, f"{root}/a.csv").exits(0)
        for use in ("output", "checkpoints"):
            job = box.start(["stats", "--input", f"{root}/a.csv"], job=use, **{use: f"{root}/out"})
            job.exits(2, "HttpFS", "the name node's own HTTP port")
    assert list(hdfs.server.list(hdfs.root)) == ["a.csv"]


def test_the_active_name_node_dies(box, hdfs, puppet):
    app = [*puppet, "--state", "2MiB", "--steps", 6]
    cluster = hdfs.server
    out = f"{cluster.url}{hdfs.root}/out"
    job = box.start(app, pause_before(3), output=out, commit="each").await_pause(3)
    cluster.name_nodes[cluster.active].kill()
    job.release()
    cluster.activate(1 - cluster.active)
    job.exits(0)
    hdfs.holds_result(box.calm_result(app))
    assert len(job.events.named("leader")) == 1
