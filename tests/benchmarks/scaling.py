"""Time and memory with ten times the conversations, chunks and plugins.

Each size has a server of its own, and the two are asked in turns. Work that has to touch every item
may grow tenfold, with a fifth more for noise. Other work may at most double.
"""

import argparse
import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

from harness import load, usage
from harness.builds import Calculators, install
from harness.corpus import TOP, generate, texts_and_vectors
from harness.embedding_model import embedding_model
from harness.load import Target
from harness.paced_model import Script, paced_model, settings, tool_prompt
from harness.report import Report, ms, require, us
from harness.server import NO_BACKGROUND_WORK, Server, serving

FACTOR = 10
LINEAR = 1.2 * FACTOR
CONSTANT = 2
# For all of a server's memory, when the items should stay on disk.
FLAT = 1.25
SAMPLES = 50
CHUNKS_PER_FILE = 500
LARGER = {"conversations": 10_000, "chunks": 50_000, "plugins": 100}


@dataclass
class Side:
    server: Server
    count: int


@dataclass
class Pair:
    report: Report
    items: str
    sides: tuple[Side, Side]

    def compare(
        self, what: str, values: list[float], unit: Callable[[float], str], limit: float
    ) -> None:
        (few, many), (small, large) = self.sides, values
        figures = f"{what}, with {many.count:,} {self.items}: {unit(large)}"
        self.report.ratio(f"{figures}; with {few.count:,} {unit(small)}", large / small, limit)

    def fill(self, what: str, work: Callable[[Side], None]) -> None:
        costs = []
        for side in self.sides:
            before = usage.tree_cpu_seconds(side.server.pid)
            work(side)
            usage.wait_until_idle(side.server.pid)
            costs.append(usage.tree_cpu_seconds(side.server.pid) - before)
        self.compare(f"CPU to {what}", costs, ms, LINEAR)

    def time(self, what: str, work: Callable[[Side, int], None], limit: float) -> None:
        def seconds(side: Side, sample: int) -> float:
            started = time.perf_counter()
            work(side, sample)
            return time.perf_counter() - started

        pairs = [[seconds(side, sample) for side in self.sides] for sample in range(SAMPLES)]
        self.compare(what, [median(each) for each in zip(*pairs)], us, limit)

    def restart(self) -> None:
        for side in self.sides:
            side.server.restart()

    def resident_mib(self) -> list[float]:
        for side in self.sides:
            usage.wait_until_idle(side.server.pid)
        return [usage.resident_mib(side.server.pid) for side in self.sides]


def mib(amount: float) -> str:
    return f"{amount:.1f} MiB"


@contextmanager
def pair_of(report: Report, items: str, few: int, config: str) -> Iterator[Pair]:
    config = NO_BACKGROUND_WORK + config
    with serving(config, own_cache=True) as first, serving(config, own_cache=True) as second:
        yield Pair(report, items, (Side(first, few), Side(second, few * FACTOR)))


def conversations(report: Report, few: int) -> None:
    script, user = Script(20), "user_id=user0"

    def start(side: Side) -> None:
        target = Target.pooka(side.server, "native", side.server.user_keys(1))
        responses = asyncio.run(load.in_sequence(target, script.prompt(), side.count))
        target.check(responses, script.text())

    def run(side: Side, sample: int) -> None:
        ended = side.server.client.post(
            f"/v1/runs?{user}", message=script.prompt(), conversation_id=f"c{sample}", stream=False
        )
        require(ended["text"] == script.text(), f"a run gave {ended}")

    def page(path: str, field: str) -> Callable[[Side, int], None]:
        def read(side: Side, sample: int) -> None:
            found = side.server.client.get(f"{path.format(sample)}?{user}")[field]
            require(found, f"{path} gave no {field}")

        return read

    with paced_model() as model, pair_of(report, "conversations", few, settings(model)) as pair:
        for side in pair.sides:
            run(side, SAMPLES)
        pair.fill("start them all", start)
        pair.compare("Resident memory", pair.resident_mib(), mib, CONSTANT)
        pair.restart()
        pair.time("A run", run, CONSTANT)
        pair.time("A page of conversations", page("/v1/conversations", "conversations"), CONSTANT)
        pair.time("A page of runs", page("/v1/runs", "runs"), CONSTANT)
        pair.time("A history", page("/v1/conversations/c{}/messages", "messages"), CONSTANT)
        pair.compare("Resident memory after a restart", pair.resident_mib(), mib, FLAT)


def chunks(report: Report, few: int) -> None:
    corpus = generate(range(few * FACTOR), SAMPLES)

    def ingest(server: Server, base: str, count: int) -> None:
        for first in range(0, count, CHUNKS_PER_FILE):
            markdown = "\n\n".join(corpus.texts[first : min(first + CHUNKS_PER_FILE, count)])
            path = f"/v1/knowledge/{base}/documents?wait=true"
            server.client.upload(path, f"{first}.md", [markdown.encode()])
        status = server.client.get(f"/v1/knowledge/{base}")
        require(status["embedded_chunks"] == count, f"not {count} chunks: {status}")

    def search(base: str) -> Callable[[Side, int], None]:
        def ask(side: Side, sample: int) -> None:
            query, path = corpus.queries[sample].text, f"/v1/knowledge/{base}/search"
            found = side.server.client.post(path, query=query, limit=TOP)
            require(len(found["results"]) == TOP and "warnings" not in found, f"found {found}")

        return ask

    with (
        embedding_model(*texts_and_vectors([corpus])) as embedder,
        pair_of(report, "chunks", few, embedder) as pair,
    ):
        for side in pair.sides:
            ingest(side.server, "neighbour", TOP)
        pair.fill("ingest them all", lambda side: ingest(side.server, "chunks", side.count))
        pair.restart()
        pair.time("A hybrid search of another base", search("neighbour"), CONSTANT)
        before = pair.resident_mib()
        pair.time("A hybrid search", search("chunks"), LINEAR)
        # Memory is not counted finely enough to divide by less than this.
        added = [max(end - start, 1) for start, end in zip(before, pair.resident_mib())]
        pair.compare("Memory that searching adds", added, mib, LINEAR)


def plugins(report: Report, few: int) -> None:
    with paced_model() as model, pair_of(report, "plugins", few, settings(model)) as pair:
        calculators = Calculators(pair.sides[0].server)

        def install_all(side: Side) -> None:
            for number in range(side.count):
                install(side.server.client, calculators.copy(number))

        def call(side: Side, _sample: int) -> None:
            calculators.check_serving(side.server.client, side.count - 1)

        def run(side: Side, _sample: int) -> None:
            prompt = tool_prompt(calculators.name(side.count - 1), expression="6 * 7")
            ended = side.server.client.post("/v1/runs", message=prompt, stream=False)
            require(ended["text"] == "6 * 7 = 42", f"a run gave {ended}")

        pair.fill("install them all", install_all)
        pair.compare("Resident memory", pair.resident_mib(), mib, CONSTANT)
        pair.restart()
        pair.time("A tool call", call, CONSTANT)
        pair.time("A run that offers them all", run, LINEAR)
        pair.compare("Resident memory after a restart", pair.resident_mib(), mib, FLAT)


PARTS = {"conversations": conversations, "chunks": chunks, "plugins": plugins}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--scale", type=float, default=1, help=f"a share of {LARGER}")
    options, report = parser.parse_args(), Report()
    for name in options.only:
        PARTS[name](report, max(round(LARGER[name] * options.scale / FACTOR), 1))
    report.finish()


if __name__ == "__main__":
    main()
