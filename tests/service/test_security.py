import pytest

from tests.servers.redis import Redis
from tests.service.rig import Rig

REDIS_PASSWORD = "redis-s3cret"


@pytest.fixture
def secure(kafka, tmp_path):
    """A rig whose Redis needs TLS and a password, and the settings for SCRAM over TLS."""
    settings = {
        "kafka_bootstrap_servers": kafka.secure_address,
        "kafka_security_protocol": "SASL_SSL",
        "kafka_sasl_mechanism": "SCRAM-SHA-512",
        "kafka_sasl_username": kafka.user,
        "kafka_sasl_password": kafka.password,
        "kafka_ssl_ca_location": kafka.authority,
        "kafka_debug": "security,conf",
        "log_level": "debug",
    }
    with (
        Redis(tmp_path / "redis", password=REDIS_PASSWORD) as redis,
        Rig(kafka, redis, tmp_path) as rig,
    ):
        yield rig, settings


def test_scram_over_tls_and_redis_over_tls_work_and_leak_nothing(secure, kafka):
    rig, settings = secure
    rig.create_topic()
    rig.produce(300)
    replica = rig.start(**settings)
    rig.check()
    rig.saved()
    watched = rig.command("watch", "--once", **settings)
    assert "closed patterns" in watched.stdout
    rig.redis.kill()
    replica.wait_for_event("could not save")
    shown = replica.get("/metrics")[1] + watched.stderr + replica.output()
    assert "SCRAM" in shown
    assert kafka.password not in shown
    assert REDIS_PASSWORD not in shown


def test_wrong_credentials_give_a_clear_error(secure, kafka):
    rig, settings = secure
    wrong_url = rig.redis.url.replace(REDIS_PASSWORD, "wrong-s3cret")
    cases = {
        "Authentication failed": {"kafka_sasl_password": "wrong-s3cret"},
        "certificate verify failed": {"kafka_ssl_ca_location": rig.folder / "redis/ca.pem"},
        "SEQSTREAM_REDIS_URL": {"redis_url": wrong_url},
        "CERTIFICATE_VERIFY_FAILED": {"redis_url": rig.redis.url.partition("?")[0]},
    }
    replicas = {cause: rig.start(**settings | wrong) for cause, wrong in cases.items()}
    for cause, replica in replicas.items():
        output = replica.failure()
        assert cause in output.splitlines()[-1]
        assert "s3cret" not in output
        assert kafka.password not in output
