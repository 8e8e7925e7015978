"""The CPU time of a whole agent run, against the same on LangGraph with its SQLite checkpointer.

A run is two streamed model calls and one tool call, committed, in a new conversation. Pooka's also
includes HTTP, the key check, the sandbox, and offering the model every tool of the default agent.
LangGraph is called in process, and has one tool, a Python function.
"""

import argparse
import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack
from statistics import median

from harness import load, peers, usage
from harness.load import Target
from harness.paced_model import paced_model, settings, tool_prompt
from harness.report import Report, require, us
from harness.server import NO_BACKGROUND_WORK, Server, serving

PROMPT = tool_prompt("calculator", expression="1234 * 5678")
ANSWER = "1234 * 5678 = 7006652"
WARM_UP_RUNS = 10
# Work done just after the last answer counts too.
SETTLE_SECONDS = 0.1


def cpu_for_each(pid: int, work: Callable[[int], None], runs: int) -> float:
    before = usage.tree_cpu_seconds(pid)
    work(runs)
    time.sleep(SETTLE_SECONDS)
    return (usage.tree_cpu_seconds(pid) - before) / runs


def check_committed(server: Server) -> None:
    [latest, *_] = server.client.get("/v1/conversations?user_id=user0")["conversations"]
    path = f"/v1/conversations/{latest['id']}/messages?user_id=user0&include_tools=true"
    roles = [message["role"] for message in server.client.get(path)["messages"]]
    require(roles == ["user", "assistant", "tool", "assistant"], f"Pooka stored {roles}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", choices=["langgraph"], default=["langgraph"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--runs", type=int, default=200, help="in each round")
    parser.add_argument("--pause", type=float, default=0, help="seconds to attach a profiler")
    options, report = parser.parse_args(), Report()
    with ExitStack() as stack:
        model = stack.enter_context(paced_model())
        server = stack.enter_context(serving(NO_BACKGROUND_WORK + settings(model)))
        target = Target.pooka(server, "native", server.user_keys(1))

        def on_pooka(runs: int) -> None:
            target.check(asyncio.run(load.in_sequence(target, PROMPT, runs)), ANSWER)

        def on_langgraph(runs: int) -> None:
            answers = peer.run(PROMPT, runs)
            require(answers == [ANSWER] * runs, f"LangGraph answered {set(answers)}")

        sides = {"Pooka": (server.pid, on_pooka)}
        if options.peers:
            peer = stack.enter_context(peers.langgraph(model))
            sides["LangGraph"] = (peer.process.pid, on_langgraph)
        for _, work in sides.values():
            work(WARM_UP_RUNS)
        report.note(f"Pooka's pid: {server.pid}")
        time.sleep(options.pause)
        costs: dict[str, list[float]] = {name: [] for name in sides}
        for number in range(1, options.rounds + 1):
            for name, (pid, work) in sides.items():
                costs[name].append(cpu_for_each(pid, work, options.runs))
                report.note(f"  round {number}, {name}: {us(costs[name][-1])}")
        check_committed(server)
        ours = median(costs["Pooka"])
        figures = f"CPU for an agent run: {us(ours)}"
        if options.peers:
            roles = peer.stored_roles()
            require(roles == ["human", "ai", "tool", "ai"], f"LangGraph stored {roles}")
            theirs = median(costs["LangGraph"])
            report.saving(f"{figures}; on LangGraph {us(theirs)}", theirs / ours, 20)
        else:
            report.note(figures)
    report.finish()


if __name__ == "__main__":
    main()
