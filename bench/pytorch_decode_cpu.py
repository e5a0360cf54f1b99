"""Times greedy decoding at batch 1 by transformers' SmolLM2 135M on the CPU; decode_cpu.lua is its pair.

    OMP_NUM_THREADS=N python3 bench/pytorch_decode_cpu.py
"""
import json
import time

import torch
from transformers import AutoModelForCausalLM

MODEL, PROMPT, TOKENS, RUNS = "HuggingFaceTB/SmolLM2-135M-Instruct", 32, 64, 3


class Clock(list):
    """A streamer that notes when it gets the prompt, and each new token."""

    def put(self, _):
        self.append(time.perf_counter())

    def end(self):
        pass


prompt = torch.arange(1000, 1000 + PROMPT)[None]
for kind in "float", "bfloat16":
    model, best = AutoModelForCausalLM.from_pretrained(MODEL, dtype=getattr(torch, kind)), float("inf")
    for _ in range(RUNS):
        clock = Clock()
        model.generate(prompt, attention_mask=torch.ones_like(prompt), do_sample=False,
                       max_new_tokens=TOKENS, eos_token_id=None, pad_token_id=0, streamer=clock)
        best = min(best, (clock[-1] - clock[1]) / (len(clock) - 2))
    print(json.dumps({"mode": "transformers", "type": kind, "threads": torch.get_num_threads(),
                      "token_ms": round(1e3 * best, 2)}), flush=True)
