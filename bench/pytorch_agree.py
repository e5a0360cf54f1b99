#!/usr/bin/env python3
"""The Python side of agree.lua: computes with transformers and timm what that script compares.

usage: pytorch_agree.py FOLDER

FOLDER holds task.json and inputs.safetensors, and gets results.safetensors. Tokens count from 0.
"""
import json
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file


def tokens_of(tokenizer, texts):
    results = {}
    for i, text in enumerate(texts, 1):
        ids = tokenizer(text, verbose=False).input_ids
        results[f"text {i}"] = torch.tensor(ids, dtype=torch.long)
        results[f"decoded {i}"] = torch.tensor(list(tokenizer.decode(ids).encode()), dtype=torch.uint8)
    return results


@torch.no_grad()
def text(task, _):
    from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

    # For SmolLM2, transformers 5's AutoTokenizer builds GPT-2's steps, and so leaves out the cutting
    # of digits that tokenizer.json has and that the model was trained with.
    causal = task["head"] == "causalLM"
    tokenizer = (PreTrainedTokenizerFast if causal else AutoTokenizer).from_pretrained(task["model"])
    kind = AutoModelForCausalLM if causal else AutoModel
    model = kind.from_pretrained(task["model"], dtype=torch.float32).eval()
    batch = tokenizer(task["batch"], padding=True, return_tensors="pt")
    results = tokens_of(tokenizer, task["texts"]) | {"output": model(**batch)[0]}
    if "chat" in task:
        chat = tokenizer.apply_chat_template(task["chat"], add_generation_prompt=True, return_tensors="pt")
        reply = model.generate(**chat, max_new_tokens=task["tokens"])[0, chat.input_ids.size(1):]
        return results | {"chat": chat.input_ids[0], "reply": reply}
    # What sentence-transformers' mean pooling and normalisation come to.
    return results | {"pooled": F.normalize((results["output"] * batch.attention_mask[..., None]).sum(1))}


@torch.no_grad()
def vit(task, inputs):
    from PIL import Image
    from transformers import ViTForImageClassification, ViTImageProcessorPil

    picture = Image.fromarray(inputs["picture"].permute(1, 2, 0).numpy())
    prepared = ViTImageProcessorPil.from_pretrained(task["model"])(picture, return_tensors="pt").pixel_values
    model = ViTForImageClassification.from_pretrained(task["model"]).eval()
    return {"prepared": prepared[0], "logits": model(inputs["batch"]).logits}


def gpt2(task, _):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(task["model"])
    model = AutoModelForCausalLM.from_pretrained(task["model"], dtype=torch.float32).eval()
    results = tokens_of(tokenizer, task["texts"])
    prompt = tokenizer(task["prompt"], return_tensors="pt")
    whole = model.generate(
        **prompt, do_sample=False, max_new_tokens=task["tokens"], pad_token_id=tokenizer.eos_token_id
    )
    results["continued"] = whole[0]
    sequences = [whole[0], *(results[f"text {i}"] for i in task["scored"])]
    with torch.no_grad():
        for name, dtype in ("float", torch.float32), ("double", torch.float64):
            results[name] = torch.cat([model.to(dtype)(tokens[None]).logits[0] for tokens in sequences])
    return results


def resnet(task, inputs):
    import timm
    from PIL import Image

    model = timm.create_model("local-dir:" + task["model"], pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    prepared = transform(Image.fromarray(inputs["picture"].permute(1, 2, 0).numpy()))
    with torch.no_grad():
        return {"prepared": prepared, "logits": model(inputs["batch"])}


def train(task, inputs, autocast):
    from transformers import AutoModelForCausalLM

    device = task["device"]
    model = AutoModelForCausalLM.from_pretrained(task["model"], dtype=torch.float32).to(device).train()
    groups = [
        {"params": [p for p in model.parameters() if p.dim() > 1], "weight_decay": task["decay"]},
        {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups)
    losses = []
    for rate, batch in zip(task["rates"], inputs["batches"].to(device)):
        for group in optimiser.param_groups:
            group["lr"] = rate
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=autocast):
            logits = model(batch[:, :-1]).logits
        loss = F.cross_entropy(logits.float().flatten(0, 1), batch[:, 1:].flatten())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), task["clip"])
        optimiser.step()
        losses.append(loss.item())
    return torch.tensor(losses)


def training(task, inputs):
    """PyTorch's usual bfloat16, which is float weights under autocast; and plain float."""
    return {"bfloat16": train(task, inputs, True), "float": train(task, inputs, False)}


def main():
    folder = Path(sys.argv[1])
    task = json.loads((folder / "task.json").read_text(encoding="utf-8"))
    compute = {"gpt2": gpt2, "text": text, "vit": vit, "resnet": resnet, "training": training}[task["kind"]]
    results = compute(task, load_file(folder / "inputs.safetensors"))
    save_file({name: t.contiguous().clone() for name, t in results.items()}, folder / "results.safetensors")


if __name__ == "__main__":
    main()
