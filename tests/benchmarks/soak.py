"""Ten minutes of load, while a tool plugin and the model's adapter are replaced without pause.

The load is gateway and native streams, runs that call the tool, and clients that hang up. Every
swap brings bytes that the server has not seen. The first quarter of the time lets caches fill, and
the last quarter is compared to the second, so a short soak misses while they are still filling.
"""

import argparse
import asyncio
import time
from contextlib import closing
from dataclasses import dataclass
from statistics import median

from harness import load, usage
from harness.builds import Calculators, bundled, install, rebuilt
from harness.client import Client
from harness.load import Connection, Target
from harness.paced_model import Script, paced_model, settings, tool_prompt
from harness.report import Report, require
from harness.server import NO_BACKGROUND_WORK, Server, serving

# Of each kind.
CLIENTS = 8
STREAM = Script(tokens=50, pace_ms=20)
PAUSE_SECONDS = 0.25
SAMPLES = 200
# The instance pool has some 13,000 mappings, beside which a tenth would hide a leak at every swap.
FLAT = {"Resident MiB": 1.1, "Descriptors": 1.1, "Mappings": 1.01}
# With fewer, a flat line would prove little.
LEAST_SWAPS = 100
GAUGES = {
    "Resident MiB": usage.resident_mib,
    "Descriptors": usage.descriptors,
    "Mappings": usage.mappings,
}


@dataclass
class Soak:
    server: Server
    ending: bool = False
    answers: int = 0
    hang_ups: int = 0
    swaps: int = 0

    async def ask(self, target: Target, prompt: str, expected: str) -> None:
        while not self.ending:
            target.check(await load.in_sequence(target, prompt, 1), expected)
            self.answers += 1
            await asyncio.sleep(PAUSE_SECONDS)

    async def hang_up(self, target: Target) -> None:
        while not self.ending:
            connection = await Connection.to(target)
            connection.ask(target.request(STREAM.prompt()))
            await asyncio.sleep(PAUSE_SECONDS)
            connection.transport.abort()
            self.hang_ups += 1

    def swap(self, calculators: Calculators, adapter: bytes) -> None:
        with closing(Client(self.server.port)) as client:
            while not self.ending:
                install(client, calculators.copy(0, self.swaps + 1), "?scope=server")
                calculators.check_serving(client, 0, self.swaps + 1)
                digest = install(client, rebuilt(adapter), "?scope=server")["digest"]
                plugin = client.get("/v1/plugins/openai")
                require(plugin["digest"] == digest, f"the new adapter does not serve: {plugin}")
                self.swaps += 2

    async def sample(self, seconds: float) -> dict[str, list[float]]:
        readings: dict[str, list[float]] = {name: [] for name in GAUGES}
        started = time.monotonic()
        for number in range(1, SAMPLES + 1):
            await asyncio.sleep(started + seconds * number / SAMPLES - time.monotonic())
            for name, gauge in GAUGES.items():
                readings[name].append(gauge(self.server.pid))
            if number % (SAMPLES // 10) == 0:
                latest = ", ".join(f"{name} {each[-1]:,.0f}" for name, each in readings.items())
                elapsed = time.monotonic() - started
                print(f"  {elapsed:.0f} s, {self.swaps:,} swaps: {latest}", flush=True)
        return readings

    async def run(self, seconds: float) -> dict[str, list[float]]:
        calculators, adapter = Calculators(self.server), bundled(self.server, "openai")
        install(self.server.client, calculators.copy(0), "?scope=server")
        use_tool = tool_prompt(calculators.name(0), expression="6 * 7")
        keys = self.server.user_keys(CLIENTS)
        async with asyncio.TaskGroup() as tasks:
            try:
                tasks.create_task(asyncio.to_thread(self.swap, calculators, adapter))
                for route in load.ROUTES:
                    tasks.create_task(self.hang_up(Target.pooka(self.server, route, keys)))
                    for key in keys:
                        target = Target.pooka(self.server, route, [key])
                        tasks.create_task(self.ask(target, STREAM.prompt(), STREAM.text()))
                        if route == "native":
                            tasks.create_task(self.ask(target, use_tool, "6 * 7 = 42"))
                return await self.sample(seconds)
            finally:
                self.ending = True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    seconds, report = parser.parse_args().seconds, Report()
    with (
        paced_model() as model,
        serving(NO_BACKGROUND_WORK + settings(model), own_cache=True) as server,
    ):
        soak = Soak(server)
        readings = asyncio.run(soak.run(seconds))
    report.verdict(
        f"In {seconds:g} s: {soak.swaps:,} swaps, {soak.hang_ups:,} hang-ups, "
        f"and {soak.answers:,} answers, all whole",
        f"at least {LEAST_SWAPS} swaps",
        soak.swaps >= LEAST_SWAPS,
    )
    quarter = SAMPLES // 4
    for name, values in readings.items():
        early, late = median(values[quarter : 2 * quarter]), median(values[-quarter:])
        figures = f"{name} in the last quarter: {late:,.0f}; in the second {early:,.0f}"
        report.ratio(figures, late / early, FLAT[name])
    report.finish()


if __name__ == "__main__":
    main()
