"""One Apache Kafka node in KRaft mode, with a plain listener and one for SCRAM over TLS."""

import hashlib
import logging
import os
import secrets
import subprocess
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from tests.servers import certificates
from tests.servers.process import CACHE, Process, free_port, program, wait_for

POM = Path(__file__).with_name("pom.xml")
QUIET = logging.Logger("quiet", logging.CRITICAL)

PROPERTIES = """
process.roles=broker,controller
node.id=1
log.dirs={folder}/data
listeners=PLAINTEXT://{plain},SASL_SSL://{secure},CONTROLLER://{controller}
advertised.listeners=PLAINTEXT://{plain},SASL_SSL://{secure}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{controller}
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
ssl.keystore.type=PEM
ssl.keystore.location={keystore}
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=6000
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
group.consumer.min.session.timeout.ms=1000
group.consumer.session.timeout.ms=6000
group.consumer.min.heartbeat.interval.ms=100
group.consumer.heartbeat.interval.ms=300
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=8000000
log.index.size.max.bytes=1000000
"""


def classpath():
    """Maven fetches the jars once, into its own repository."""
    listing = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}.classpath"
    jars = listing.read_text().split(os.pathsep) if listing.exists() else []
    if not jars or not all(Path(jar).exists() for jar in jars):
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
        path = os.pathsep.join([str(Path(program("java")).parent), os.environ["PATH"]])
        subprocess.run(
            [program("mvn"), "-q", "-B", "-f", POM, goal, f"-Dmdep.outputFile={listing}"],
            env=os.environ | {"PATH": path},
            check=True,
        )
    return listing.read_text()


class Kafka(Process):
    """`with Kafka(folder) as kafka:` gives a broker at `kafka.address`."""

    user = "miner"

    def __init__(self, folder, port=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.address = f"127.0.0.1:{port or free_port()}"
        self.secure_address = f"127.0.0.1:{free_port()}"
        self.password = secrets.token_hex(12)
        self.authority, keystore = certificates.issue(folder)
        properties = folder / "server.properties"
        properties.write_text(
            PROPERTIES.format(
                folder=folder,
                plain=self.address,
                secure=self.secure_address,
                controller=f"127.0.0.1:{free_port()}",
                keystore=keystore,
            )
        )
        java = [program("java"), "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classpath()]
        account = f"SCRAM-SHA-512=[name={self.user},password={self.password}]"
        storage = ["format", "-t", "seqstream-test-cluster", "-c", properties, "-S", account]
        subprocess.run(
            [*java, "kafka.tools.StorageTool", *storage], check=True, stdout=subprocess.DEVNULL
        )
        super().__init__([*java, "kafka.Kafka", properties], folder / "kafka.log")

    def start(self):
        super().start()
        self.admin = AdminClient(self.client_settings())
        self.wait_until(self._answers, "the broker")
        return self

    def client_settings(self):
        return {"bootstrap.servers": self.address, "reconnect.backoff.max.ms": 300, "logger": QUIET}

    def _answers(self):
        try:
            return self.admin.list_topics(timeout=1).brokers
        except KafkaException:
            return False

    def create_topic(self, name, partitions=1, config=None):
        topic = NewTopic(name, partitions, config=config or {})
        self.admin.create_topics([topic])[name].result()
        self.wait_for_partitions(name, partitions)

    def delete_topic(self, name):
        self.admin.delete_topics([name])[name].result()
        self.wait_for_partitions(name, 0)

    def wait_for_partitions(self, name, count):
        def led_partitions():
            topic = self.admin.list_topics(timeout=30).topics.get(name)
            return sum(each.leader > 0 for each in topic.partitions.values()) if topic else 0

        wait_for(lambda: led_partitions() == count, f"{count} partitions of {name}")
