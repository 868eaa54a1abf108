import contextlib
import json
import logging
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
from confluent_kafka import admin as ck

from stream_nb.errors import Interruption, Refusal
from stream_nb.service import Service, rollback
from stream_nb.service.topics import create_topics
from stream_nb.settings import Settings
from stream_nb.status.transactions import open_transaction_warnings
from stream_nb.transport.kafka.credentials import credentials
from tests.support.commands import cli
from tests.support.data import blobs
from tests.support.peer import Peer, as_bytes, wait_until
from tests.support.servers import serving
from tests.transport.kafka.secured_broker import PASSWORD, secured_broker, token

pytestmark = pytest.mark.xdist_group("security")

NAME = "secured"
CA = {"ssl_cafile": "ca.pem"}
CLIENT = CA | {"ssl_certfile": "client.pem", "ssl_keyfile": "client.key"}
LOGIN = {"sasl_mechanism": "PLAIN", "sasl_username": "admin", "sasl_password": PASSWORD}
CLEAR = {"security_protocol": "SASL_PLAINTEXT"}


def good_token():
    return token("admin")


def failing_provider():
    raise ConnectionError(f"no answer for client_secret={PASSWORD}")


class Cluster:
    """A model that is learned and scored on the secured broker."""

    def __init__(self, folder, ports):
        self.folder, self.ports = folder, ports
        self.peer = Peer(f"127.0.0.1:{ports['PLAINTEXT']}")
        self._producer = self.peer.producer()
        (folder / "password").write_text(f"{PASSWORD}\r\n")
        (folder / "token").write_text(f"{good_token()}\n")
        (folder / "empty").touch()
        (folder / "rows.csv").write_text("f0,label\n1.5,c0\n")
        self.service = self.on("PLAINTEXT")
        with contextlib.closing(self.service.connect()) as transport:
            create_topics(transport, self.service.settings)
        self.peer.create(f"{NAME}.labels")
        self.peer.create(f"{NAME}.join", retention_ms=-1)
        self.send()
        self.service.learn(drain=True)
        self.service.score(drain=True)

    def on(self, listener, host="127.0.0.1", **settings):
        settings = {key: self.folder / value if key.endswith("file") else value for key, value in settings.items()}
        return Service(
            Settings(bootstrap_servers=f"{host}:{self.ports[listener]}", name=NAME, partitions=1, **settings)
        )

    def send(self):
        """Gives learners and scorers work, with a dead letter each. Returns the number of labelled records so far."""
        for topic in ("unlabelled", "labelled"):
            for value in [*blobs(20), b"not json"]:
                self._producer.produce(f"{NAME}.{topic}", as_bytes(value))
        assert self._producer.flush(60) == 0
        return self.peer.ends(f"{NAME}.labelled")[0]

    def grant(self, user, acls, name=NAME):
        bindings = [binding(user, name, *acl) for acl in acls]
        for created in self.peer.admin.create_acls(bindings).values() if bindings else ():
            created.result()
        any_of = ck.ResourceType.ANY, None, ck.ResourcePatternType.ANY
        of_user = ck.AclBindingFilter(*any_of, f"User:{user}", None, ck.AclOperation.ANY, ck.AclPermissionType.ANY)
        wait_until(lambda: len(self.peer.admin.describe_acls(of_user).result()) == len(acls))
        (self.folder / user).write_text(token(user))

    def run(self, command, user, acls, name=NAME):
        """Runs a command as a user who has only these ACLs."""
        self.grant(user, acls, name)
        more = self._arguments(command)
        login = "--security-protocol", "sasl_plaintext", "--sasl-oauth-token-file", self.folder / user
        return cli(*command.split(), *more, "-b", f"127.0.0.1:{self.ports['CLEAR']}", "--name", name, *login)

    def _arguments(self, command):
        match command.split():
            case ["feed", *_]:
                return [self.folder / "rows.csv"]
            case ["learn" | "score" | "tail", *_]:
                return ["--drain"]
            case ["join"]:
                return ["--drain", "--state-dir", self.folder / "state"]
            case ["model", "export"]:
                return ["-o", self.folder / "model"]
            case ["model", "pin"]:
                with contextlib.closing(self.service.connect()) as transport:
                    return [rollback.history(transport, self.service.settings)[-1].checkpoint]
        return []

    def set_password(self, user, password):
        info = ck.ScramCredentialInfo(ck.ScramMechanism.SCRAM_SHA_256, 4096)
        change = ck.UserScramCredentialUpsertion(user, info, password.encode())
        self.peer.admin.alter_user_scram_credentials([change])[user].result()


def binding(user, name, kind, resource, operation):
    kind, operation = (re.sub(r"\B([A-Z])", r"_\1", word).upper() for word in (kind, operation))
    pattern = "PREFIXED" if resource.endswith("*") else "LITERAL"
    return ck.AclBinding(
        kind, resource.replace("NAME", name).rstrip("*"), pattern, f"User:{user}", "*", operation, "ALLOW"
    )


def documented_acls():
    page, acls = (Path(__file__).parents[3] / "docs/security.md").read_text(), {}
    for command, kind, resource, operations in re.findall(r"^\| `(.+)` \| (\w+) \| `(NAME.+)` \| (.+) \|$", page, re.M):
        acls.setdefault(command, []).extend((kind, resource, operation) for operation in operations.split(", "))
    return acls


ACLS = documented_acls()
OWN_TESTS = ("join", "resend", "serve", "model promote", "model delete")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    broker, ports = secured_broker(folder)
    broker.start()
    try:
        yield Cluster(folder, ports)
    finally:
        broker.kill()


def refusal_of(call):
    with pytest.raises(Refusal) as refusal:
        call()
    assert "\n" not in str(refusal.value)
    assert PASSWORD not in str(refusal.value)
    return refusal.value


@pytest.mark.parametrize(
    ("listener", "settings"),
    [
        ("MUTUAL", CLIENT),
        ("SASL", CA | LOGIN | {"sasl_mechanism": "SCRAM-SHA-512"}),
    ],
)
def test_learning_and_scoring(cluster, listener, settings):
    service, predictions = cluster.on(listener, **settings), len(cluster.peer.read(f"{NAME}.predictions"))
    sent = cluster.send()
    service.learn(drain=True)
    service.score(drain=True)
    new = cluster.peer.read(f"{NAME}.predictions")[predictions:]
    assert len(new) >= 20
    assert json.loads(new[-1].value())["model_version"] == sent


@pytest.mark.parametrize(
    ("listener", "settings"),
    [
        ("TLS", CA),
        ("TLS", CA | {"host": "localhost", "ssl_check_hostname": False}),
        ("MUTUAL", CLIENT | {"ssl_keyfile": "client.locked", "ssl_password": PASSWORD}),
        ("MUTUAL", CLIENT | {"ssl_keyfile": "client.locked", "ssl_password_file": "password"}),
        ("SASL", CA | LOGIN),
        ("SASL", CA | {"sasl_mechanism": "scram-sha-256", "sasl_username": "admin", "sasl_password_file": "password"}),
        ("SASL", CA | {"sasl_oauth_token_file": "token"}),
        ("SASL", CA | {"sasl_oauth_token_provider": "tests.transport.kafka.test_security:good_token"}),
        ("CLEAR", CLEAR | LOGIN),
    ],
)
def test_each_way_in_works_and_logs_no_secret(cluster, listener, settings, caplog):
    caplog.set_level(logging.DEBUG)
    assert cluster.on(listener, **settings).published().model.classes
    assert any(record.name.startswith("kafka") and record.levelno == logging.DEBUG for record in caplog.records)
    assert PASSWORD not in caplog.text
    assert (cluster.folder / "token").read_text()[:40] not in caplog.text


def test_a_scram_user_name_with_reserved_characters(cluster):
    cluster.set_password("a=b,c", PASSWORD)
    service = cluster.on("SASL", **CA | LOGIN | {"sasl_mechanism": "SCRAM-SHA-256", "sasl_username": "a=b,c"})
    wait_until(lambda: "does not allow" in str(refusal_of(service.published)), 20)  # logged in, but has no ACLs


@pytest.mark.parametrize(
    ("listener", "settings", "named"),
    [
        ("SASL", CA | LOGIN | {"sasl_password": f"{PASSWORD}!"}, "password is wrong"),
        ("SASL", CA | LOGIN | {"sasl_mechanism": "SCRAM-SHA-512", "sasl_password": "x"}, "password is wrong"),
        ("SASL", CA | {"sasl_oauth_token_file": "password"}, "token is not valid"),
        ("SASL", CA | {"sasl_oauth_token_provider": "no_such_module:token"}, "cannot import"),
        ("CLEAR", CLEAR | LOGIN | {"sasl_mechanism": "SCRAM-SHA-512"}, "does not offer this SASL mechanism"),
        ("SASL", LOGIN, "not trusted"),
        ("TLS", {"ssl_cafile": "stranger.pem", "ssl_check_hostname": False}, "not trusted"),
        ("TLS", CA | {"host": "localhost"}, "another host name"),
        ("MISNAMED", CA, "another host name"),
        ("MUTUAL", CA, "wants a client certificate"),
        ("MUTUAL", CA | {"ssl_certfile": "stranger.pem", "ssl_keyfile": "stranger.key"}, "wants a client certificate"),
        ("TLS", {}, "this port uses TLS"),
        ("TLS", CA | LOGIN, "does not use SASL"),
        ("MUTUAL", CLIENT | {"ssl_keyfile": "absent"}, "cannot read ssl_keyfile"),
        ("MUTUAL", CLIENT | {"ssl_keyfile": "password"}, "ssl_keyfile is not a PEM file"),
        ("MUTUAL", CLIENT | {"ssl_keyfile": "stranger.key"}, "must be the key of ssl_certfile"),
        ("MUTUAL", CLIENT | {"ssl_keyfile": "client.locked"}, "encrypted key needs"),
        ("TLS", {"ssl_cafile": "client.key"}, "ssl_cafile holds no valid certificate"),
        ("SASL", LOGIN | {"sasl_password": None, "sasl_password_file": PASSWORD}, "cannot read sasl_password_file"),
        ("SASL", LOGIN | {"sasl_password": None, "sasl_password_file": "empty"}, "sasl_password_file is empty"),
    ],
)
def test_what_retrying_cannot_mend_is_refused(cluster, listener, settings, named):
    settings = {key: value for key, value in settings.items() if value is not None}
    refusal = refusal_of(cluster.on(listener, **settings).published)
    assert named in str(refusal)
    assert not isinstance(refusal, Interruption)


def test_what_may_pass_is_named_too_and_ends_a_start(cluster):
    cases = {
        "if this port does not use TLS": cluster.on("PLAINTEXT", **CA),
        "if this port uses SASL": cluster.on("SASL", **CA),
        "cannot read sasl_oauth_token_file": cluster.on("SASL", **CA, sasl_oauth_token_file="absent"),
        "without spaces": cluster.on("SASL", **CA, sasl_oauth_token_file="ca.pem"),
        "raised ConnectionError": cluster.on(
            "SASL", **CA, sasl_oauth_token_provider="tests.transport.kafka.test_security:failing_provider"
        ),
    }
    with ThreadPoolExecutor(len(cases)) as pool:  # two of them wait out the client's retries
        refusals = pool.map(refusal_of, [service.learn for service in cases.values()])
    for named, refusal in zip(cases, refusals, strict=True):
        assert named in str(refusal)
        assert isinstance(refusal, Interruption)


@pytest.mark.parametrize("command", [command for command in ACLS if command not in OWN_TESTS])
def test_the_documented_acls_are_enough(cluster, name, command):
    if command in ("learn", "score"):
        cluster.send()
    result = cluster.run(command, name, ACLS[command])
    assert result.code == 0, result.err
    assert "cannot copy" not in result.err


@pytest.mark.parametrize("granted", [[], ["Create"], ["Read", "DescribeConfigs"]])
def test_a_scorer_that_may_not_copy_its_offsets_scores_and_warns(cluster, name, granted):
    cluster.send()
    copies, before = "NAME.scorers.offsets", len(cluster.peer.read(f"{NAME}.predictions"))
    acls = [acl for acl in ACLS["score"] if acl[1] != copies] + [("Topic", copies, each) for each in granted]
    result = cluster.run("score", name, acls)
    assert (result.code, "cannot copy the group's offsets" in result.err) == (0, True)
    assert len(cluster.peer.read(f"{NAME}.predictions")) >= before + 20


def test_the_documented_acls_let_join_pair_and_resend_copy(cluster, name):
    cluster.peer.send(f"{NAME}.unlabelled", [{"id": name, "features": {"f0": 1.5}}])
    cluster.peer.send(f"{NAME}.labels", [{"id": name, "label": "c0"}, b"not json"])
    result = cluster.run("join", name, ACLS["join"])
    assert result.code == 0, result.err
    assert any(name.encode() in record.value() for record in cluster.peer.read(f"{NAME}.labelled"))

    inputs = [f"{NAME}.{kind}" for kind in ("labelled", "unlabelled", "labels")]
    before = [len(cluster.peer.read(topic)) for topic in inputs]
    result = cluster.run("resend", f"{name}-resend", ACLS["resend"])
    assert result.code == 0, result.err
    assert all(len(cluster.peer.read(topic)) > count for topic, count in zip(inputs, before, strict=True))


def test_the_documented_acls_let_a_name_be_promoted_and_another_deleted(cluster, name):
    old, new = (Service(Settings(bootstrap_servers=cluster.service.settings.bootstrap_servers, name=each, partitions=1,
                labelled_topic=f"{NAME}.labelled")) for each in (f"{name}-old", name))  # fmt: skip
    for work in (old.learn, old.score, new.learn):
        work(drain=True)

    def both(command):
        return [(kind, on.replace("NAME", each.settings.name), operation)
                for each in (old, new) for kind, on, operation in ACLS[command]]  # fmt: skip

    result = cluster.run(f"model promote --from {name}-old", name, both("model promote"), name)
    assert result.code == 0, result.err
    result = cluster.run("model delete --yes --json", f"{name}-delete", both("model delete"), f"{name}-old")
    assert f"{name}-old.model" in result.json["topics"]
    assert result.json["kept_groups"] == {f"{name}-old.scorers": [name]}


def test_the_documented_acls_let_the_server_answer_every_route(cluster, name):
    cluster.grant(name, ACLS["serve"])
    event = {"id": name, "features": {"f0": 1.5}}
    with serving(cluster.on("CLEAR", **CLEAR, sasl_oauth_token_file=name)) as http:
        wait_until(lambda: http.get("/readyz").is_success)
        answers = [http.get(path) for path in ("/model", "/status", "/dashboard/model", "/dashboard/example")]
        answers.append(http.post("/predict", json=event))
        answers.append(http.post("/events", json=[event, event | {"label": "c0"}, {"id": name, "label": "c0"}]))
        assert [answer.text for answer in answers if not answer.is_success] == []
        with http.stream("GET", "/predictions") as stream:
            assert stream.is_success
            cluster.peer.send(f"{NAME}.predictions", [{"id": name}])
            assert any(name in line for line in stream.iter_lines())


def test_open_transactions_are_named_only_on_topics_that_may_be_read(cluster, name):
    cluster.grant(name, ACLS["status"])
    service, producer = (
        cluster.on("CLEAR", **CLEAR, sasl_oauth_token_file=name),
        cluster.peer.producer(transactional_id=name),
    )
    producer.init_transactions(60)
    producer.begin_transaction()
    for kind in ("labelled", "predictions"):
        producer.produce(f"{NAME}.{kind}", b"open", timestamp=round(time.time() - 3600) * 1000)
    producer.flush(60)
    with contextlib.closing(service.connect()) as transport:
        warnings = open_transaction_warnings(transport, service.settings)
    producer.abort_transaction(60)
    [warning] = warnings
    assert f"--command-config client.properties abort --topic {NAME}.labelled " in warning


@pytest.mark.parametrize(
    ("command", "missing"),
    [
        ("learn", ("Topic", "NAME.labelled", "Read")),
        ("learn", ("Topic", "NAME.labelled", "DescribeConfigs")),
        ("learn", ("Topic", "NAME.model", "Write")),
        ("learn", ("Group", "NAME.learners", "Read")),
        ("score", ("Topic", "NAME.model", "Read")),
        ("score", ("Topic", "NAME.predictions", "Write")),
        ("score", ("Topic", "NAME.dead-letters", "Write")),
        ("score", ("Group", "NAME.scorers", "Read")),
        ("score", ("TransactionalId", "NAME.scorers.*", "Write")),
        ("feed", ("Topic", "NAME.labelled", "Write")),
        ("status", ("Group", "NAME.scorers", "Describe")),
    ],
)
def test_a_missing_acl_is_named(cluster, name, command, missing):
    cluster.send()
    result = cluster.run(command, name, [acl for acl in ACLS[command] if acl != missing])
    assert "does not allow" in result.failure
    assert missing[1].replace("NAME", NAME).rstrip("*") in result.failure
    assert "starting over" not in result.err


def test_create_lets_a_command_make_its_topics(cluster, name):
    assert cluster.run("feed", name, [*ACLS["feed"], ("Topic", "NAME.*", "Create")], name).code == 0
    wait_until(lambda: cluster.peer.partitions(f"{name}.model"))


def test_a_running_learner_takes_a_rotated_password_and_names_a_revoked_one(cluster, caplog):
    """Last on the broker: a learner that is locked out cannot leave its group, which holds up the next one."""

    def learns():
        sent = cluster.send()
        wait_until(lambda: learner.done() or cluster.service.published().version == sent)
        assert not learner.done(), learner.exception()

    file, stop = cluster.folder / "rotating", Event()
    file.write_text(PASSWORD)
    login = {"sasl_mechanism": "SCRAM-SHA-256", "sasl_username": "rotated", "sasl_password_file": file}
    service = cluster.on("SASL", **CA, **login, instance_id="one")
    with ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as at_end:
        at_end.callback(stop.set)
        learner = pool.submit(service.learn, stop)
        learns()
        file.write_text("second")
        cluster.set_password("rotated", "second")
        wait_until(lambda: learner.done() or "starting over" in caplog.text)
        learns()
        cluster.set_password("rotated", "third")
        refusal = learner.exception(90)
    assert type(refusal) is Refusal
    assert "wrong or revoked" in str(refusal)


def test_the_token_file_is_read_for_each_login(tmp_path):
    provider = credentials(Settings(sasl_oauth_token_file=tmp_path / "token"))["sasl_oauth_token_provider"]
    for text in ("first", "second"):
        (tmp_path / "token").write_text(text)
        assert provider.token() == text


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (LOGIN | {"security_protocol": "PLAINTEXT"}, "does not use sasl_mechanism"),
        (LOGIN | {"security_protocol": "SSL"}, "does not use sasl_mechanism"),
        (LOGIN | CLEAR | CA, "does not use ssl_cafile"),
        (LOGIN | {"sasl_mechanism": None}, "set sasl_mechanism"),
        (LOGIN | {"sasl_mechanism": "GSSAPI"}, "SCRAM-SHA-512"),
        (LOGIN | {"sasl_username": None}, "needs sasl_username"),
        (LOGIN | {"sasl_password_file": "p"}, "exactly one"),
        (LOGIN | {"sasl_password": [PASSWORD]}, "sasl_password"),
        (LOGIN | {"sasl_oauth_token_file": "t"}, "does not use sasl_oauth_token_file"),
        (LOGIN | {"sasl_mechanism": "OAUTHBEARER"}, "does not use sasl_username"),
        ({"sasl_mechanism": "OAUTHBEARER"}, "exactly one"),
        ({"sasl_oauth_token_provider": PASSWORD}, "module:function"),
        ({"ssl_keyfile": "k"}, "needs ssl_certfile"),
        (CLIENT | {"ssl_password": PASSWORD, "ssl_password_file": "p"}, "only one"),
    ],
)
def test_settings_that_do_not_go_together(settings, named):
    assert named in str(refusal_of(lambda: Settings.load(**settings)))


def test_a_secret_is_hidden_and_survives_a_copy(monkeypatch):
    monkeypatch.setenv("STREAM_NB_SASL_PASSWORD", PASSWORD)
    settings = Settings.load(sasl_mechanism="PLAIN", sasl_username="admin")
    copy = Settings(**{name: getattr(settings, name) for name in settings.model_fields_set})
    assert (copy.protocol, copy.sasl_password.get_secret_value()) == ("SASL_SSL", PASSWORD)
    assert PASSWORD not in f"{copy} {copy!r} {copy.model_dump()} {copy.model_dump_json()}"


@pytest.mark.parametrize("flag", ["--sasl-password", "--ssl-password"])
def test_a_password_is_never_a_flag(flag):
    result = cli("model", flag, PASSWORD)
    assert "in a file or the environment" in result.failure
    assert PASSWORD not in result.err
