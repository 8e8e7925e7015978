"""LanceDB, in this process, on a corpus."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import isqrt
from pathlib import Path
from typing import Any

# Read at import. Each search would otherwise spend time on printing a deprecation warning.
os.environ["LANCEDB_LOG"] = "error"

import lancedb
import pyarrow
from lancedb.index import FTS, HnswSq, IvfFlat

from harness.corpus import DIMENSIONS, TOP, Corpus, Query

INDEXES = {"IVF_FLAT": IvfFlat, "IVF_HNSW_SQ": HnswSq}
EFFORTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)


@dataclass
class Lance:
    table: Any
    # None scans every vector.
    index: str | None = None
    effort: int = 0

    def __str__(self) -> str:
        if self.index is None:
            return "a flat scan"
        setting = f"ef {self.effort * TOP}" if "HNSW" in self.index else f"{self.effort} probes"
        return f"{self.index}, {setting}"

    def vector(self, query: Query) -> list[int]:
        return self._numbers(self.table.search(query.vector))

    def hybrid(self, query: Query) -> list[int]:
        search = self.table.search(query_type="hybrid").vector(query.vector).text(query.text)
        return self._numbers(search)

    def _numbers(self, search: Any) -> list[int]:
        search = search.distance_type("dot").select(["number", "text"]).limit(TOP)
        if self.index is None:
            search = search.bypass_vector_index()
        elif "HNSW" in self.index:
            search = search.ef(self.effort * TOP)
        else:
            search = search.nprobes(self.effort)
        return list(search.to_arrow()["number"].to_pylist())


def contenders(
    folder: Path, corpus: Corpus, indexes: Iterable[str], least_recall: float
) -> Iterator[Lance]:
    """A flat scan, then each index at the least effort that reaches the recall, if any does.

    Each index replaces the one before it.
    """
    count = len(corpus.texts)
    vectors = pyarrow.FixedSizeListArray.from_arrays(corpus.vectors.ravel(), DIMENSIONS)
    rows = pyarrow.table({"number": range(count), "text": corpus.texts, "vector": vectors})
    table = lancedb.connect(folder).create_table("chunks", rows)
    table.create_index("text", config=FTS())
    yield Lance(table)
    for index in indexes:
        partitions = 1 if "HNSW" in index else isqrt(count) // 2
        config = INDEXES[index](distance_type="dot", num_partitions=partitions)
        table.create_index("vector", config=config, replace=True)
        for effort in EFFORTS:
            indexed = Lance(table, index, effort)
            if corpus.recall(indexed.vector) >= least_recall:
                yield indexed
                break
        else:
            print(f"LanceDB with {index} does not reach a recall of {least_recall}", flush=True)
