"""Rate and memory of the service over ten million messages with ever new keys and items."""

import sys
import time

from benchmarks.measure import markdown
from benchmarks.service import fill, servers


def messages(numbers):
    """Each key lasts three messages. Each message has two common items and two new ones."""
    for n in numbers:
        yield b"key-%d" % (n // 3), b'["a%d","b%d","x%d","y%d"]' % (n % 7, n % 11, n, n)


def measure(rig, total):
    share = total // rig.partitions
    for partition in range(rig.partitions):
        fill(rig, partition, messages(range(partition * share, (partition + 1) * share)))
    replica, points = rig.start().ready(rig.partitions), []
    while not points or points[-1][1] < sum(rig.ends.values()):
        memory = replica.metric("process_resident_memory_bytes")[0]
        points.append((time.monotonic(), sum(replica.metric("offset")), memory))
        time.sleep(0.5)
    assert sum(each.windows for each in rig.final().values()) == sum(rig.ends.values())
    row = {"partitions": rig.partitions, "messages": total}
    for name, low, high in ("second quarter", 0.25, 0.5), ("last quarter", 0.75, 1):
        part = [point for point in points if low * total <= point[1] <= high * total]
        row[f"{name} msg/s"] = (part[-1][1] - part[0][1]) / (part[-1][0] - part[0][0])
        row[f"{name} peak MB"] = max(point[2] for point in part) / 1e6
    return row


def run(total=10_000_000):
    rows = []
    with servers() as rig_with:
        for partitions in (1, 32):
            with rig_with(partitions, {}) as rig:
                rows.append(measure(rig, total))
    return rows


if __name__ == "__main__":
    print(markdown(run(*map(int, sys.argv[1:]))))
