"""Hybrid search over 100,000 chunks against LanceDB's, and what ingesting them costs others.

Pooka's time includes HTTP, the call that embeds the query, and fusing 100 candidates from each
ranking. LanceDB is called in process with the vector ready, and fuses 10 from each, its default.
Both return the text of 10 chunks.
"""

import argparse
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import lance, usage
from harness.chat_model import PACE_SECONDS, chat_model
from harness.corpus import TOP, Corpus, Query, Search, generate, texts_and_vectors
from harness.database import NAMES, empty_database
from harness.embedding_model import embedding_model
from harness.report import Report, ms, percentile, require
from harness.server import Server, serving
from harness.streams import STREAMS, open_streams

CHUNKS = 100_000
CHUNKS_PER_FILE = 500
SMALL_CHUNKS = 200
QUERIES = 100
# A flat scan is slow, and does the same work for every query.
FLAT_QUERIES = 15
LEAST_RECALL = 0.95
# Recall would ask for vectors of the streams' messages, which the stand-in does not have.
NO_RECALL = "[memory]\nlong_term = false\n"


@dataclass
class Base:
    server: Server
    user: str
    corpus: Corpus

    def path(self, route: str = "") -> str:
        return f"/v1/knowledge/chunks{route}?user_id={self.user}"

    def ingest(self) -> None:
        client, texts = self.server.client, self.corpus.texts
        for first in range(0, len(texts), CHUNKS_PER_FILE):
            markdown = "\n\n".join(texts[first : first + CHUNKS_PER_FILE])
            client.upload(self.path("/documents"), f"{first}.md", [markdown.encode()])
        # On PostgreSQL the last job ends when the HNSW index is built.
        self.server.wait_for_jobs(seconds=1800)
        status = client.get(self.path())
        whole = status["chunks"] == status["embedded_chunks"] == len(texts)
        require(whole, f"{len(texts)} sections did not become as many chunks: {status}")

    def vector(self, query: Query) -> list[int]:
        return self.search(query, "vector")

    def hybrid(self, query: Query) -> list[int]:
        return self.search(query, "hybrid")

    def search(self, query: Query, mode: str) -> list[int]:
        found = self.server.client.post(
            self.path("/search"), query=query.text, mode=mode, limit=TOP
        )
        require("warnings" not in found, f"a search was partial: {found.get('warnings')}")
        return [int(result["section"][-1]) for result in found["results"]]


def seconds_of(search: Search, query: Query) -> float:
    started = time.perf_counter()
    found = search(query)
    elapsed = time.perf_counter() - started
    require(len(found) == TOP, f"a search gave {len(found)} results")
    return elapsed


def ingest_beside_streams(report: Report, base: Base) -> None:
    # The first run loads the provider's adapter.
    base.server.client.post("/v1/runs", message="Hello", stream=False)
    with open_streams(base.server.port) as idle:
        time.sleep(3)
    with open_streams(base.server.port) as busy:
        started = time.monotonic()
        base.ingest()
        elapsed = time.monotonic() - started
    report.note(
        f"Ingesting: {elapsed:.0f} s, with a peak of {usage.peak_mib(base.server.pid):.0f} MiB; "
        f"the longest wait for a run's first token {ms(max(busy.first_tokens))}, "
        f"idle {ms(max(idle.first_tokens))}"
    )
    usual, usual_idle = percentile(busy.gaps, 99), percentile(idle.gaps, 99)
    report.ratio(
        f"The 99th percentile of the gaps in {STREAMS} streams paced at {ms(PACE_SECONDS)}, "
        f"while ingesting: {ms(usual)}; idle {ms(usual_idle)}",
        usual / usual_idle,
        2,
    )
    longest, longest_idle = max(busy.gaps), max(idle.gaps)
    report.ratio(
        f"The longest gap: {ms(longest)}; idle {ms(longest_idle)}", longest / longest_idle, 10
    )


def search_after_restart(report: Report, base: Base) -> None:
    base.server.restart()
    before = usage.resident_mib(base.server.pid)
    first = seconds_of(base.hybrid, base.corpus.queries[0])
    report.note(
        f"The first search after a restart: {ms(first)}; the server's memory goes from "
        f"{before:.0f} MiB to {usage.resident_mib(base.server.pid):.0f} MiB, "
        f"with a peak of {usage.peak_mib(base.server.pid):.0f} MiB"
    )


def check_recall(report: Report, base: Base, whose: str) -> None:
    recall = base.corpus.recall(base.vector)
    figures = f"Vector recall@{TOP} of {whose}: {recall:.3f}"
    report.verdict(figures, f"at least {LEAST_RECALL}", recall >= LEAST_RECALL)


def time_hybrid(report: Report, name: str, corpus: Corpus, search: Search) -> float:
    # This pass also warms the caches.
    found = corpus.sources_found(search)
    times = [seconds_of(search, query) for query in corpus.queries]
    report.note(
        f"{name}: median {ms(median(times))}, 95th percentile {ms(percentile(times, 95))}; "
        f"finds the query's source for {found:.0%}"
    )
    return median(times)


def time_lance(report: Report, corpus: Corpus, indexes: list[str]) -> float:
    medians = []
    with TemporaryDirectory(prefix="pooka-benchmark-") as folder:
        for peer in lance.contenders(Path(folder), corpus, indexes, LEAST_RECALL):
            asked = corpus if peer.index else replace(corpus, queries=corpus.queries[:FLAT_QUERIES])
            name = f"LanceDB with {peer} (recall@{TOP} {asked.recall(peer.vector):.3f})"
            medians.append(time_hybrid(report, name, asked, peer.hybrid))
    return min(medians)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a share of the 100,000 chunks")
    parser.add_argument("--database", choices=NAMES, default="sqlite")
    parser.add_argument(
        "--lance-index", nargs="+", choices=lance.INDEXES, default=list(lance.INDEXES)
    )
    options, report = parser.parse_args(), Report()
    count = max(round(CHUNKS * options.scale), CHUNKS_PER_FILE)
    large = generate(range(count), QUERIES)
    small = generate(range(count, count + SMALL_CHUNKS), QUERIES)
    report.note(f"{count:,} chunks on {NAMES[options.database]}")
    with (
        empty_database(options.database) as database,
        chat_model() as chat,
        embedding_model(*texts_and_vectors([large, small])) as embedder,
        serving(chat + embedder + NO_RECALL, database) as server,
    ):
        base, neighbour = Base(server, "large", large), Base(server, "small", small)
        neighbour.ingest()
        ingest_beside_streams(report, base)
        search_after_restart(report, base)
        check_recall(report, base, "that base")
        check_recall(report, neighbour, f"another user's {SMALL_CHUNKS} chunks beside it")
        ours = time_hybrid(report, "Pooka", large, base.hybrid)
    theirs = time_lance(report, large, options.lance_index)
    report.ratio(f"A hybrid search: {ms(ours)}; on LanceDB {ms(theirs)}", ours / theirs, 1)
    report.finish()


if __name__ == "__main__":
    main()
