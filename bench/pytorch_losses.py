#!/usr/bin/env python3
"""The PyTorch side of losses.lua: trains each workload eagerly from gtrun's weights and batch.

usage: pytorch_losses.py FOLDER cpu|cuda STEPS WORKLOAD...

Reads FOLDER/WORKLOAD.start, writes FOLDER/WORKLOAD.losses, and prints the workload's name.
"""
import sys
from pathlib import Path

import torch
from pytorch_workloads import WORKLOADS, configure, loss_function
from safetensors.torch import load_file, save_file
from torch import nn


def load_weights(model, start):
    """gtrun's parameters differ only in shape, but for an LSTM's: one vector, with the biases last."""
    ours = [start[f"parameter {i}"].flatten() for i in range(1, len(start) - 1)]
    parameters = list(model.parameters())
    if hasattr(model, "lstm"):
        inner = sorted(model.lstm.parameters(), key=lambda p: p.dim() == 1)
        parameters[:len(inner)] = inner
        ours[:1] = ours[0].split([p.numel() for p in inner])
    with torch.no_grad():
        for parameter, values in zip(parameters, ours, strict=True):
            parameter.copy_(values.view(parameter.shape))


def like(sample, values):
    """gtrun's inputs or targets in the form of the workload's own. Its ids count from 1."""
    if sample.is_floating_point():
        return values.float().view(-1, *sample.shape[1:])
    return values - 1


def train(name, start, device, steps, exact):
    work = WORKLOADS[name](1)
    inputs = like(work.inputs, start["inputs"])
    work = work._replace(
        inputs=inputs.view(len(work.inputs), -1) if name == "charlstm" else inputs,
        targets=like(work.targets, start["targets"]),
        dtype=None if exact else work.dtype,
    )
    load_weights(work.model, start)
    for module in work.model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0
    batch = configure(name, work, device)
    torch.backends.cudnn.benchmark = False  # it would take longer than the training
    torch.backends.cudnn.allow_tf32 = not exact
    if exact:
        torch.set_float32_matmul_precision("highest")
    optimiser, loss_of = work.optimiser(work.model.parameters(), device == "cuda"), loss_function(work, device)
    # gtrun scales half gradients by itself. A scale that overflows would cost PyTorch a step.
    scaler = torch.amp.GradScaler(device, init_scale=256, enabled=work.dtype == torch.float16)
    losses = []
    for _ in range(steps):
        optimiser.zero_grad()
        loss = loss_of(*batch)
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        losses.append(loss.item())
    return torch.tensor(losses, dtype=torch.double)


def main(folder, device, steps, *names):
    for name in names:
        start = load_file(Path(folder, f"{name}.start"))
        losses = {"usual": train(name, start, device, int(steps), exact=device == "cpu")}
        if device != "cpu":
            losses["exact"] = train(name, start, device, int(steps), exact=True)
            torch.cuda.empty_cache()
        save_file(losses, Path(folder, f"{name}.losses"))
        print(name, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
