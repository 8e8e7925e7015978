"""What relaying a model costs Pooka, against nginx as a byte relay and against LiteLLM.

All relay the same paced model, in turns, and each figure is the median of the rounds. CPU time is
that of the server's processes, in user and kernel mode. Every token is checked.
"""

import argparse
import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from statistics import median

from harness import load, peers, usage
from harness.load import GATEWAY, ROUTES, Target
from harness.paced_model import FACT, JOB_ANSWERS, Script, paced_model, settings
from harness.report import Report, require, us
from harness.server import NO_BACKGROUND_WORK, serving

PEERS = {"nginx": peers.nginx, "litellm": peers.litellm}
PARTS = ["tokens", "requests", "background"]
PACE_MS = 20
# Work that a server does just after it has answered counts too.
SETTLE_SECONDS = 0.25
# LiteLLM takes a hundred times as long over a request, so it gets this share of them.
SLOW_SHARE = 10


def cpu_since(before: float, target: Target) -> float:
    time.sleep(SETTLE_SECONDS)
    return usage.tree_cpu_seconds(target.pid) - before


def per_token(target: Target, streams: int, tokens: int) -> tuple[float, str]:
    script = Script(tokens, PACE_MS)
    before, started = usage.tree_cpu_seconds(target.pid), time.monotonic()
    responses, reads = asyncio.run(load.at_once(target, script.prompt(), streams))
    elapsed, cpu = time.monotonic() - started, cpu_since(before, target)
    target.check(responses, script.text())
    # A relay that falls behind or holds tokens back sends several at once, which is cheaper.
    total = streams * tokens
    return cpu / total, f"{elapsed:.1f} s, {total / reads:.2f} tokens a read"


def per_request(target: Target, requests: int) -> tuple[float, str]:
    if target.name == "LiteLLM":
        requests = max(requests // SLOW_SHARE, 1)
    script = Script(1)
    before, started = usage.tree_cpu_seconds(target.pid), time.monotonic()
    responses = asyncio.run(load.in_sequence(target, script.prompt(), requests))
    elapsed, cpu = time.monotonic() - started, cpu_since(before, target)
    target.check(responses, script.text())
    return cpu / requests, f"{us(elapsed / requests)} to answer"


def medians(
    report: Report,
    targets: Sequence[Target],
    rounds: int,
    measure: Callable[[Target], tuple[float, str]],
) -> dict[str, float]:
    costs: dict[str, list[float]] = {target.name: [] for target in targets}
    for number in range(1, rounds + 1):
        for target in targets:
            cost, remark = measure(target)
            costs[target.name].append(cost)
            report.note(f"  round {number}, {target.name}: {us(cost)} ({remark})")
    return {name: median(each) for name, each in costs.items()}


def compare(
    report: Report, what: str, costs: dict[str, float], nginx: float, litellm: float | None
) -> None:
    """Takes how many times nginx's cost Pooka's may be, and how many times less than LiteLLM's."""
    for name, ours in costs.items():
        if not name.startswith("Pooka"):
            continue
        figures = f"{what}, {name}: {us(ours)}"
        if theirs := costs.get("nginx"):
            report.ratio(f"{figures}; nginx {us(theirs)}", ours / theirs, nginx)
        if theirs := costs.get("LiteLLM"):
            report.saving(f"{figures}; LiteLLM {us(theirs)}", theirs / ours, litellm)
        if not costs.keys() & {"nginx", "LiteLLM"}:
            report.note(figures)


def compare_memory(report: Report, pooka: int, others: Sequence[Target]) -> None:
    ours = usage.tree_resident_mib(pooka)
    theirs = {peer.name: usage.tree_resident_mib(peer.pid) for peer in others}
    figures = f"Resident memory after the load: {ours:.0f} MiB"
    figures += "".join(f"; {name} {mib:.0f} MiB" for name, mib in theirs.items())
    if "LiteLLM" in theirs:
        report.ratio(figures, ours / theirs["LiteLLM"], 0.2)
    else:
        report.note(figures)


def per_run(model: str, runs: int, *, titles: bool, long_term: bool) -> float:
    """Of a one-token run in a new conversation, with the jobs that it causes."""
    # Facts are taken at once, not after a minute's silence.
    memory = f"[memory]\ntitles = {titles}\nlong_term = {long_term}\nidle_seconds = 0.001\n"
    script = Script(1)
    with serving(memory.lower() + settings(model)) as server:
        target = Target.pooka(server, "native", server.user_keys(runs))

        def cost() -> float:
            before = usage.tree_cpu_seconds(server.pid)
            responses, _ = asyncio.run(load.at_once(target, script.prompt(), runs))
            usage.wait_until_idle(server.pid)
            server.wait_for_jobs()
            cpu = usage.tree_cpu_seconds(server.pid) - before
            target.check(responses, script.text())
            return cpu / runs

        _warm_up, *costs = (cost() for _ in range(4))
        [latest, *_] = server.client.get("/v1/conversations?user_id=user0")["conversations"]
        facts = server.client.get("/v1/memory/facts?user_id=user0")["facts"]
    require((latest["title"] == JOB_ANSWERS["Write a title"]) == titles, f"the title: {latest}")
    require(any(it["key"] == FACT["key"] for it in facts) == long_term, f"the facts: {facts}")
    return median(costs)


def report_background(report: Report, model: str, runs: int) -> None:
    bare = per_run(model, runs, titles=False, long_term=False)
    title = per_run(model, runs, titles=True, long_term=False) - bare
    facts = per_run(model, runs, titles=False, long_term=True) - bare
    report.note(
        f"CPU for a one-token native run: {us(bare)}; "
        f"a title adds {us(title)}, and long-term memory {us(facts)}"
    )


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=list(ROUTES))
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--streams", type=int, default=100)
    parser.add_argument("--tokens", type=int, default=200, help="in each stream")
    parser.add_argument("--requests", type=int, default=2000, help="in each round")
    parser.add_argument("--pause", type=float, default=0, help="seconds to attach a profiler")
    return parser.parse_args()


def main() -> None:
    options, report = arguments(), Report()
    with ExitStack() as stack:
        model = stack.enter_context(paced_model())
        others = [stack.enter_context(PEERS[name](model)) for name in options.peers]
        server = stack.enter_context(serving(NO_BACKGROUND_WORK + settings(model)))
        keys = server.user_keys(options.streams)
        targets = others + [Target.pooka(server, route, keys) for route in options.routes]
        # Loads code, and fills the pools of connections to the model.
        for target in targets:
            per_token(target, options.streams, 5)
            per_request(target, 50)
        report.note(f"Pooka's pid: {server.pid}")
        time.sleep(options.pause)
        if "tokens" in options.only:
            costs = medians(
                report,
                targets,
                options.rounds,
                lambda target: per_token(target, options.streams, options.tokens),
            )
            compare(report, "CPU for a streamed token", costs, nginx=1.5, litellm=None)
        if "requests" in options.only and "gateway" in options.routes:
            costs = medians(
                report,
                [target for target in targets if target.path == GATEWAY],
                options.rounds,
                lambda target: per_request(target, options.requests),
            )
            compare(report, "CPU for a request", costs, nginx=4, litellm=100)
        compare_memory(report, server.pid, others)
        if "background" in options.only:
            report_background(report, model, options.streams)
    report.finish()


if __name__ == "__main__":
    main()
