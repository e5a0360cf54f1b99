"""Times greedy generation by transformers' GPT-2 124M at batch 1, with random weights.

    python3 bench/pytorch_generate.py [float|half|bfloat16 ...]
"""
import json
import sys
import time

import torch
from transformers import GPT2Config, GPT2LMHeadModel

PROMPT, TOKENS, RUNS = 32, 256, 3

with torch.device("cuda"):
    model = GPT2LMHeadModel(GPT2Config()).eval()
    prompt = torch.randint(50256, (1, PROMPT))

for kind in sys.argv[1:] or ["float"]:
    model.to(getattr(torch, kind))
    best = float("inf")
    for _ in range(1 + RUNS):
        start = time.perf_counter()
        ids = model.generate(prompt, attention_mask=torch.ones_like(prompt), do_sample=False,
                             max_new_tokens=TOKENS, eos_token_id=None, pad_token_id=0)
        best = min(best, (time.perf_counter() - start) / (len(ids[0].tolist()) - PROMPT))
    print(json.dumps({"mode": "transformers", "type": kind, "token_ms": round(1e3 * best, 3)}), flush=True)
