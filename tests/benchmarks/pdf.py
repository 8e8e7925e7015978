"""PDF parsing against `pdftotext -bbox-layout`, one file at a time.

pdftotext starts a process for each file and prints words with their boxes. Pooka also extracts
images, finds tables and headings, counts tokens and chunks. Through the server that comes with
HTTP, storing the file and committing its keyword index, but the parser's process is already
running. `pooka parse` stores nothing, but starts two processes and the tokenizer for each file.
"""

import argparse
import json
import resource
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import usage
from harness.places import BINARY, TEST_DATA
from harness.report import Report, ms, require
from harness.server import NO_EMBEDDER, Server, serving

ROUNDS = 5


@dataclass(frozen=True)
class Pdf:
    path: Path
    password: str


@dataclass
class Cost:
    wall: float
    cpu: float
    # The part of `cpu` that a server's parser took.
    parser_cpu: float = 0

    def __str__(self) -> str:
        return f"{ms(self.wall)} ({ms(self.cpu)} of CPU)"


def readable_pdfs() -> list[Pdf]:
    """Scans are left out, as neither side reads them."""
    folder = TEST_DATA / "documents"
    expected = json.loads((folder / "expected.json").read_text())
    known = {path: expected.get(f"pdf/{path.name}", {}) for path in folder.glob("pdf/*.pdf")}
    pdfs = [
        Pdf(path, about.get("password", ""))
        for path, about in sorted(known.items())
        if not about.get("needs_ocr")
    ]
    require(pdfs, f"there are no PDFs in {folder}/pdf; set POOKA_TEST_DATA")
    return pdfs


def cost_of_command(command: Sequence[str | Path]) -> Cost:
    usage.adopt_orphans()
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, process_group=0
    ) as process:
        try:
            errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    wall = time.perf_counter() - started
    require(process.returncode == 0, f"{command} failed: {errors.decode()}")
    usage.reap_group(process.pid)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def with_pdftotext(pdf: Pdf) -> Cost:
    password = ["-upw", pdf.password] if pdf.password else []
    return cost_of_command(["pdftotext", "-bbox-layout", *password, pdf.path, "-"])


def with_pooka_parse(pdf: Pdf) -> Cost:
    password = ["--password", pdf.password] if pdf.password else []
    return cost_of_command([BINARY, "parse", "--json", *password, pdf.path])


def with_server(server: Server, pdf: Pdf, base: str) -> Cost:
    content, path = pdf.path.read_bytes(), f"/v1/knowledge/{base}/documents?wait=keyword"
    own, parser = usage.cpu_seconds(server.pid), usage.children_cpu_seconds(server.pid)
    started = time.perf_counter()
    added = server.client.upload(path, pdf.path.name, [content], password=pdf.password)
    wall = time.perf_counter() - started
    own = usage.cpu_seconds(server.pid) - own
    parser = usage.children_cpu_seconds(server.pid) - parser
    require(added["documents"][0]["statistics"]["chunks"], f"{pdf.path.name} gave no chunks")
    return Cost(wall, own + parser, parser)


def total(costs: dict[Pdf, list[Cost]]) -> Cost:
    """The sum of each file's median."""
    return Cost(
        sum(median(cost.wall for cost in rounds) for rounds in costs.values()),
        sum(median(cost.cpu for cost in rounds) for rounds in costs.values()),
        sum(median(cost.parser_cpu for cost in rounds) for rounds in costs.values()),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a share of the files and rounds")
    parser.add_argument("--each", action="store_true", help="print each file's figures too")
    options, report, pdfs = parser.parse_args(), Report(), readable_pdfs()
    pdfs = pdfs[: max(round(len(pdfs) * options.scale), 1)]
    sides: list[dict[Pdf, list[Cost]]] = [{pdf: [] for pdf in pdfs} for _ in range(3)]
    peer, served, alone = sides
    with serving(NO_EMBEDDER) as server:
        with_server(server, pdfs[0], "warm-up")
        for number in range(max(round(ROUNDS * options.scale), 1)):
            for pdf in pdfs:
                peer[pdf].append(with_pdftotext(pdf))
                # A base that has the file already would not parse it again.
                served[pdf].append(with_server(server, pdf, f"round-{number}"))
                alone[pdf].append(with_pooka_parse(pdf))
    for pdf in pdfs if options.each else []:
        theirs, ours, command = (total({pdf: side[pdf]}) for side in sides)
        report.note(f"{pdf.path.name}: pdftotext {theirs}; server {ours}; `pooka parse` {command}")
    theirs, ours, command = map(total, sides)
    report.ratio(
        f"{len(pdfs)} PDFs, from upload to searchable: {ours}; pdftotext {theirs}",
        ours.wall / theirs.wall,
        1,
    )
    report.ratio(
        f"The CPU time of the server's parser alone: {ms(ours.parser_cpu)}",
        ours.parser_cpu / theirs.cpu,
        1,
    )
    report.note(
        f"With `pooka parse --json` for each: {command}; {command.wall / theirs.wall:.2f} times "
        f"({command.cpu / theirs.cpu:.2f} times the CPU)"
    )
    report.finish()


if __name__ == "__main__":
    main()
