#!/usr/bin/env python3
"""PyTorch's side of micro.lua. Each part prints one JSON line.

usage: pytorch_micro.py [add] [startup] [bandwidth] [chain]

The last two need a GPU. The rate of `copy` is the card's plain device-to-device copy.
"""
import json
import statistics
import subprocess
import sys
import time

import torch

BYTES = 1 << 30


def rounded(value):
    return float(f"{value:.4g}")


def median(run, seconds, warm_up=3, least=5):
    for _ in range(warm_up):
        run()
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < deadline:
        before = time.perf_counter()
        run()
        times.append(time.perf_counter() - before)
    return statistics.median(times)


def on_device(launch):
    """Seconds from the call until the device is done."""

    def run():
        launch()
        torch.cuda.synchronize()

    return median(run, 0.3)


def large_operands():
    return torch.rand(BYTES // 4, device="cuda"), torch.rand(BYTES // 4, device="cuda")


def add():
    a, b, calls = torch.zeros(16), torch.full((16,), 1e-3), 10000

    def run():
        for _ in range(calls):
            a.add_(b)

    return {"call_ns": rounded(median(run, 0.5) / calls * 1e9)}


def startup():
    # This process has imported torch, so the files are already in the page cache.
    command = [sys.executable, "-c", "import torch"]
    seconds = median(lambda: subprocess.run(command, check=True), 1, warm_up=0, least=3)
    return {"start_ms": rounded(seconds * 1e3)}


def bandwidth():
    x, y = large_operands()

    def rate(passes, launch):
        return rounded(passes * BYTES / on_device(launch) / 1e9)

    return {
        "add_gb_s": rate(3, lambda: x.add_(y)),
        "copy_gb_s": rate(2, lambda: x.copy_(y)),
        "mib": BYTES >> 20,
        "sum_gb_s": rate(1, lambda: x.sum().item()),
    }


def chain():
    x, y = large_operands()
    one_pass = on_device(lambda: x.add_(y))
    six_calls = on_device(lambda: x.mul_(0.5).add_(y).mul_(y).add_(-0.25).abs_().clamp_(0, 1))
    return {
        "mib": BYTES >> 20,
        "one_pass_ms": rounded(one_pass * 1e3),
        "ratio": rounded(six_calls / one_pass),
        "six_calls_ms": rounded(six_calls * 1e3),
    }


PARTS = {"add": add, "startup": startup, "bandwidth": bandwidth, "chain": chain}


def main(names):
    for name in names:
        if name not in PARTS:
            sys.exit(f"expected one of {', '.join(PARTS)}, got '{name}'")
    for name in names or PARTS:
        usable = name in ("add", "startup") or torch.cuda.is_available()
        result = PARTS[name]() if usable else {"skipped": "PyTorch has no usable GPU"}
        print(json.dumps({"part": name, "mode": "pytorch", **result}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
