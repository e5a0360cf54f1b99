#!/usr/bin/env python3
"""Times in PyTorch the small MLP step of grad.lua, on the CPU, and prints the same JSON line."""
import json
import statistics
import time

import torch
import torch.nn.functional as F
from torch import nn

model = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
optimiser = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9, fused=True)
inputs, labels = torch.randn(16, 32), torch.randint(10, (16,))


def step():
    optimiser.zero_grad()
    loss = F.cross_entropy(model(inputs), labels)
    loss.backward()
    optimiser.step()
    return loss.item()


for _ in range(10):
    step()
times, deadline = [], time.perf_counter() + 1.5
while time.perf_counter() < deadline:
    started = time.perf_counter()
    loss = step()
    times.append(time.perf_counter() - started)
print(json.dumps({"workload": "mlp", "mode": "eager", "step_ms": round(1e3 * statistics.median(times), 4), "loss": round(loss, 3)}))
