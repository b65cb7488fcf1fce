"""NATS accounts, credentials and TLS, on real servers."""

import asyncio
import base64
import json
import os
import re
from pathlib import Path

import nats
import nkeys
import pytest
from typer.testing import CliRunner

from fourfold.adapters.jetstream.streams import LOG
from fourfold.cli.main import app
from fourfold.service import in_background
from fourfold.settings import Settings
from fourfold.wiring import process as runtime
from fourfold_schemas.errors import FourfoldError
from tests.support.certificates import issue_certificates
from tests.support.processes import Processes

COMPOSE_CONFIG = Path(__file__).parents[2] / "deploy/nats.conf"
TENANTS = ("acme", "7-eleven")


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    """The Compose file's accounts with two tenants added, and a writer on them."""
    folder = tmp_path_factory.mktemp("tenants")
    blocks = {tenant: CliRunner().invoke(app, ["permissions", tenant]).output for tenant in TENANTS}
    accounts = COMPOSE_CONFIG.read_text().partition("accounts")[2]
    with Processes(folder, NATS_PASSWORD='"12e4"') as processes:
        (node,) = processes.nats("accounts" + re.sub("# Tenants go here.*", "".join(blocks.values()), accounts))
        logins = {
            name: ":".join(re.search('user: "(.*)", password: "(.*)"', text).groups()) for name, text in blocks.items()
        }
        urls = {
            name: node.url.replace("//", f"//{login}@") for name, login in (logins | {"ours": "fourfold:12e4"}).items()
        }
        with in_background(Settings(data=folder, nats_url=urls["ours"]), ["writer"], gateway=False):
            yield urls


def append(text):
    return json.dumps({"turn_id": "t1", "mode": "append", "messages": [{"role": "user", "content": text}]}).encode()


async def test_tenants_with_the_same_names_each_get_only_their_own_reply(urls):
    async with await nats.connect(urls["acme"]) as one, await nats.connect(urls["7-eleven"]) as other:
        replies = [await one.subscribe("fourfold.windows.acme.>"), await other.subscribe("fourfold.windows.7-eleven.>")]
        await one.jetstream().publish("fourfold.turns.acme.chat", append("one"))
        await other.jetstream().publish("fourfold.parcels.7-eleven.chat.p.0", append("another body"))
        await other.jetstream().publish(
            "fourfold.turns.7-eleven.chat", b'{"turn_id": "t1"}', headers={"Fourfold-Parcel": "p/1"}
        )
        for tenant, subscription in zip(TENANTS, replies, strict=True):
            reply = await subscription.next_msg(30)
            assert (reply.subject, reply.headers["Fourfold-Status"]) == (f"fourfold.windows.{tenant}.chat.t1", "200")
        assert [subscription.pending_msgs for subscription in replies] == [0, 0]


@pytest.mark.parametrize(
    ("verb", "subject"),
    [
        ("publish", "fourfold.turns.7-eleven.chat"),
        ("publish", "fourfold.parcels.7-eleven.chat.p.0"),
        ("publish", "fourfold.log.acme.x.session.chat"),
        ("publish", "fourfold.windows.acme.chat.t1"),
        ("publish", f"$JS.API.STREAM.INFO.{LOG}"),
        ("subscribe", "fourfold.windows.7-eleven.>"),
        ("subscribe", "fourfold.windows.*.chat.t1"),
        ("subscribe", ">"),
    ],
)
async def test_a_tenant_is_refused_every_other_subject(urls, verb, subject):
    errors = asyncio.Queue()
    async with await nats.connect(urls["acme"], error_cb=errors.put) as client:
        await getattr(client, verb)(subject)
        assert "permissions violation" in str(await asyncio.wait_for(errors.get(), 10))


async def test_a_reply_subject_does_not_leave_the_tenants_account(urls):
    async with await nats.connect(urls["acme"]) as tenant, await nats.connect(urls["ours"]) as ours:
        watch, reply = await ours.subscribe("elsewhere"), await tenant.subscribe("fourfold.windows.acme.reply.t1")
        await ours.flush()
        await tenant.publish("fourfold.turns.acme.reply", append("hello"), reply="elsewhere")
        await reply.next_msg(30)
        await ours.flush()
        assert watch.pending_msgs == 0


@pytest.mark.parametrize("tenant", ["*", "a.b", 'a" }', "x" * 65])
def test_a_tenant_name_cannot_widen_its_permissions(tenant):
    result = CliRunner().invoke(app, ["permissions", tenant])
    assert (result.exit_code, result.stdout) == (2, "")


async def connects(url, **settings):
    try:
        async with runtime.connected(Settings(**settings), url) as running:
            return await running.ready()
    except FourfoldError as refusal:
        assert "credentials" in refusal.error.message
        return False


async def test_tls_checks_both_sides(tmp_path, monkeypatch):
    ours, foreign = issue_certificates(tmp_path / "ours"), issue_certificates(tmp_path / "foreign")
    identity = {"nats_cert": ours / "tls.crt", "nats_key": ours / "tls.key"}
    tls = f'tls {{ ca_file: "{ours}/ca.crt", cert_file: "{ours}/tls.crt", key_file: "{ours}/tls.key", verify: true }}'
    with Processes(tmp_path) as processes:
        (node,) = processes.nats(tls)
        assert await connects(node.url, nats_ca=ours / "ca.crt", **identity)
        monkeypatch.setattr(runtime, "CONNECT_SECONDS", 0.5)
        assert not await connects(node.url, nats_ca=ours / "ca.crt")
        assert not await connects(node.url, nats_ca=foreign / "ca.crt", **identity)


async def test_a_role_that_expects_tls_never_talks_in_the_clear(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "CONNECT_SECONDS", 1)
    with Processes(tmp_path) as processes:
        (node,) = processes.nats()
        assert not await connects(node.url, nats_ca=issue_certificates(tmp_path) / "ca.crt")


def new_key(prefix):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), prefix))


def issue_jwt(issuer, subject, **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    body = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "nats": claims | {"version": 2}}
    signed = b".".join(encoded(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, body))
    return (signed + b"." + encoded(issuer.sign(signed))).decode()


async def test_a_creds_file_signs_in_to_an_operators_account(tmp_path, monkeypatch):
    operator, user = new_key(nkeys.PREFIX_BYTE_OPERATOR), new_key(nkeys.PREFIX_BYTE_USER)
    system, account = new_key(nkeys.PREFIX_BYTE_ACCOUNT), new_key(nkeys.PREFIX_BYTE_ACCOUNT)
    traffic = dict.fromkeys(("subs", "data", "payload"), -1)
    limits = traffic | dict.fromkeys(("conn", "disk_storage", "streams", "consumer"), -1)
    known = {
        system.public_key.decode(): issue_jwt(operator, system, type="account"),
        account.public_key.decode(): issue_jwt(operator, account, type="account", limits=limits),
    }
    sections = {"NATS USER JWT": issue_jwt(account, user, type="user", **traffic), "USER NKEY SEED": user.seed.decode()}
    creds = tmp_path / "user.creds"
    creds.write_text(
        "".join(f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n" for name, text in sections.items())
    )
    with Processes(tmp_path) as processes:
        (node,) = processes.nats(
            f'operator: "{issue_jwt(operator, operator, type="operator")}"\n'
            f"system_account: {system.public_key.decode()}\n"
            f"resolver: MEMORY\nresolver_preload: {json.dumps(known)}"
        )
        assert await connects(node.url, nats_creds=creds)
        monkeypatch.setattr(runtime, "CONNECT_SECONDS", 0.5)
        assert not await connects(node.url)
