#!/usr/bin/env python3
"""The PyTorch side of tune.lua, which describes the two workloads.

usage: pytorch_tune.py lora|bert eager|compile|blocks

The models are transformers' own. Frozen weights are bfloat16; those that learn are floats under
autocast. "compile" is torch.compile, with each shape's whole step captured as a CUDA graph. "blocks"
is the same, but compiles one block and reuses it, which starts much sooner.
"""
import json
import statistics
import sys
import time

import torch
import torch.nn.functional as F
import transformers as hf


class Adapted(torch.nn.Module):
    """A linear layer with LoRA, without the casts and checks that peft adds."""

    def __init__(self, base, rank):
        super().__init__()
        self.base = base
        self.down = torch.nn.Linear(base.in_features, rank, bias=False)
        self.up = torch.nn.Linear(rank, base.out_features, bias=False)
        torch.nn.init.zeros_(self.up.weight)

    def forward(self, x):
        return self.base(x) + self.up(self.down(x))


def lora(compiled):
    config = hf.LlamaConfig(
        vocab_size=128256, hidden_size=2048, intermediate_size=8192, num_hidden_layers=16,
        num_attention_heads=32, num_key_value_heads=8, tie_word_embeddings=True, rope_theta=500000.0)
    model = hf.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).requires_grad_(False)
    for parent in list(model.model.layers.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, torch.nn.Linear):
                setattr(parent, name, Adapted(child, 16))

    @compiled
    def score(hidden, targets):
        logits = model.lm_head(model.model.norm(hidden))
        return F.cross_entropy(logits.flatten(0, 1), targets.flatten())

    for layer in model.model.layers:
        layer.forward = compiled(layer.forward)

    def loss_of(tokens, targets):
        hidden = model.model.embed_tokens(tokens)
        turns = model.model.rotary_emb(hidden, torch.arange(tokens.size(1), device=tokens.device)[None])
        for layer in model.model.layers:  # with no mask, so that attention is the fused causal kernel
            hidden = layer(hidden, position_embeddings=turns)
        return score(hidden, targets)

    return model, [tuple(torch.randint(128256, (2, 4, 1024)))], loss_of


def bert(compiled):
    model = hf.BertForSequenceClassification(hf.BertConfig())
    for layer in [model.bert.embeddings, *model.bert.encoder.layer]:
        layer.forward = compiled(layer.forward)
    labels, batches = torch.randint(2, (32,)), []
    for i in range(17):
        longest = 64 + 8 * (7 * i % 17)
        lengths = longest - longest * (11 * torch.arange(32) % 32) // 40
        batches.append((torch.randint(30522, (32, longest)), (torch.arange(longest) < lengths[:, None]).long()))

    def loss_of(tokens, mask):
        return F.cross_entropy(model(input_ids=tokens, attention_mask=mask).logits, labels)

    return model, batches, loss_of


def captured(step, batches):
    """Returns a function for each batch that replays its step as one CUDA graph."""
    side, pool, replays = torch.cuda.Stream(), torch.cuda.graph_pool_handle(), []
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for batch in batches * (3 if len(batches) == 1 else 1):
            step(batch)
    torch.cuda.synchronize()
    for batch in batches:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool):
            loss = step(batch)
        replays.append(lambda graph=graph, loss=loss: graph.replay() or loss)
    return replays


def prepare(workload, mode):
    """Returns a function for each batch that takes a step and gives its loss."""
    def compiled(part):
        return torch.compile(part, dynamic=workload == "bert") if mode == "blocks" else part

    with torch.device("cuda"):
        model, batches, loss_of = {"lora": lora, "bert": bert}[workload](compiled)
    learning = [parameter for parameter in model.train().parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learning, lr=2e-5, fused=True, capturable=True)
    if mode == "compile":
        loss_of = torch.compile(loss_of)
        for tensor in batches[0] if len(batches) > 1 else ():
            torch._dynamo.maybe_mark_dynamic(tensor, 1)

    def step(batch):
        optimiser.zero_grad(set_to_none=True)
        with torch.autocast("cuda", torch.bfloat16):
            loss = loss_of(*batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(learning, 1)
        optimiser.step()
        return loss.detach()

    if mode != "eager":
        return captured(step, batches)
    return [lambda batch=batch: step(batch) for batch in batches]


def measure(workload, mode, steps):
    def one_pass():
        before = time.perf_counter()
        losses = [step().item() for step in steps]
        return (time.perf_counter() - before) / len(steps), losses[-1]

    one_pass()
    passes, deadline = [], time.perf_counter() + 1
    while len(passes) < 5 or time.perf_counter() < deadline:
        passes.append(one_pass())
    print(json.dumps({
        "workload": workload, "mode": mode, "step_ms": round(1e3 * statistics.median(t for t, _ in passes), 2),
        "peak_mib": torch.cuda.max_memory_allocated() >> 20, "loss": round(passes[-1][1], 3),
    }), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    measure(*sys.argv[1:], prepare(*sys.argv[1:]))
