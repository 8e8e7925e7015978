"""What preparing turn 10,000 of a conversation costs, against turn 100.

Each conversation has a server of its own, so that a cost which grows with the database shows too.
Memory has its default settings, but no embedder.
"""

import argparse
import json
import time
from dataclasses import dataclass
from statistics import mean, median

from harness import usage
from harness.chat_model import chat_model
from harness.report import Report, ms, require
from harness.server import NO_EMBEDDER, Server, serving

EARLY_TURN = 100
LATE_TURN = 10_000
WARM_SAMPLES = 40
RESTARTS = 9
# If real runs would take longer than this, the first turns are imported.
RUNNING_SECONDS = 60
MOST_IMPORTED_TURNS = 5_000
# Lets a turn's background jobs end, so that their CPU time counts as its own.
PAUSE_SECONDS = 0.05


@dataclass
class Cost:
    until_prompt: float
    cpu: float


def question(turn: int) -> str:
    return f"What is the plan for day {turn}, and what should I bring if the weather turns cold?"


@dataclass
class Conversation:
    server: Server
    id: str | None = None
    turns: int = 0

    def import_turns(self, count: int) -> None:
        messages = [
            {"role": role, "content": content}
            for turn in range(count)
            for role, content in [("user", question(turn)), ("assistant", "A walk. Bring a coat.")]
        ]
        imported = self.server.client.post("/v1/conversations/import", messages=messages)
        self.id, self.turns = imported["conversation_id"], count

    def take_turn(self) -> float:
        """Gives the time from the request until the model had the prompt."""
        started = time.monotonic()
        run = self.server.client.post(
            "/v1/runs", message=question(self.turns), conversation_id=self.id, stream=False
        )
        prompt = json.loads(run["text"])
        require(self.id is None or prompt["messages"] > 2, "the prompt had no history")
        self.id, self.turns = run["conversation_id"], self.turns + 1
        return float(prompt["arrived"]) - started

    def run_until(self, turn: int) -> None:
        deadline = time.monotonic() + 10 * RUNNING_SECONDS
        while self.turns < turn:
            require(time.monotonic() < deadline, f"only turn {self.turns} was reached in time")
            self.take_turn()

    def measure_turn(self) -> Cost:
        before = usage.cpu_seconds(self.server.pid)
        until_prompt = self.take_turn()
        time.sleep(PAUSE_SECONDS)
        return Cost(until_prompt, usage.cpu_seconds(self.server.pid) - before)

    def measure_turn_after_restart(self) -> Cost:
        self.server.restart()
        # Loading the adapter and the tools would hide the cost of refilling the window.
        Conversation(self.server).measure_turn()
        return self.measure_turn()


def compare(report: Report, turn: int, when: str, pairs: list[tuple[Cost, Cost]]) -> None:
    early, late = (median(cost.until_prompt for cost in side) for side in zip(*pairs))
    figures = f"Request to prompt {when}, at turn {turn:,}: {ms(late)}; at {EARLY_TURN} {ms(early)}"
    report.ratio(figures, late / early, 2)
    # A mean, as only some turns start a summary or an extraction.
    early, late = (mean(cost.cpu for cost in side) for side in zip(*pairs))
    figures = f"CPU for a turn {when}, at turn {turn:,}: {ms(late)}; at {EARLY_TURN} {ms(early)}"
    report.ratio(figures, late / early, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a share of the 10,000 turns")
    late_turn, report = max(round(LATE_TURN * parser.parse_args().scale), EARLY_TURN), Report()
    with (
        chat_model() as model,
        serving(model + NO_EMBEDDER) as first,
        serving(model + NO_EMBEDDER) as second,
    ):
        short, long = Conversation(first), Conversation(second)
        short.take_turn()
        started = time.monotonic()
        short.run_until(EARLY_TURN - WARM_SAMPLES // 2)
        if (time.monotonic() - started) / short.turns * late_turn > RUNNING_SECONDS:
            long.import_turns(min(late_turn // 2, MOST_IMPORTED_TURNS))
        imported, started = long.turns, time.monotonic()
        long.run_until(late_turn - WARM_SAMPLES // 2)
        report.note(
            f"{imported:,} turns imported and {long.turns - imported:,} run, "
            f"in {time.monotonic() - started:.0f} s"
        )
        first.wait_for_jobs()
        second.wait_for_jobs()
        warm = [(short.measure_turn(), long.measure_turn()) for _ in range(WARM_SAMPLES)]
        compare(report, late_turn, "with a warm cache", warm)
        cold = [
            (short.measure_turn_after_restart(), long.measure_turn_after_restart())
            for _ in range(RESTARTS)
        ]
        compare(report, late_turn, "after a restart", cold)
    report.finish()


if __name__ == "__main__":
    main()
