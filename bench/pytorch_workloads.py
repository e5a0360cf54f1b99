"""The training steps of workloads.lua, in PyTorch.

TF32 is allowed, cuDNN autotunes, images are channels-last, optimisers are fused, and 16-bit means
autocast. The exception is resnet18_default, which sets none of those.

A model registers its parameters in the order in which its Lua twin makes them; pytorch_losses.py
relies on that.
"""
from collections import namedtuple

import torch
import torch.nn.functional as F
from torch import nn

# `optimiser` makes one from the parameters and whether they are on a GPU; `dtype` is autocast's.
Work = namedtuple("Work", "model optimiser inputs targets dtype criterion", defaults=(None, F.cross_entropy))


def sgd(parameters, gpu):
    return torch.optim.SGD(parameters, lr=1e-3, momentum=0.9, fused=gpu)


def adam(kind=torch.optim.Adam, lr=1e-4, **options):
    return lambda parameters, gpu: kind(parameters, lr=lr, fused=gpu, capturable=gpu, **options)


adamw = adam(torch.optim.AdamW)


def imagenet(model, optimiser, batch, dtype):
    return Work(model, optimiser, torch.randn(batch, 3, 224, 224), torch.randint(1000, (batch,)), dtype)


def stock(name):
    import torchvision

    return getattr(torchvision.models, name)()


def convnet(batch=128):
    model = nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(3136, 128), nn.ReLU(), nn.Linear(128, 10),
    )
    return Work(model, sgd, torch.randn(batch, 1, 28, 28), torch.randint(10, (batch,)))


class CharLSTM(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("one_hot", torch.eye(65))
        self.lstm = nn.LSTM(65, 128, num_layers=2)
        self.decode = nn.Linear(128, 65)

    def forward(self, tokens):
        return self.decode(self.lstm(self.one_hot[tokens])[0]).flatten(0, 1)


def charlstm(batch=50):
    def rmsprop(parameters, gpu):
        return torch.optim.RMSprop(parameters, lr=2e-3, alpha=0.95, capturable=gpu)

    return Work(CharLSTM(), rmsprop, torch.randint(65, (50, batch)), torch.randint(65, (50 * batch,)))


def vgg16(batch=64):
    return imagenet(stock("vgg16"), sgd, batch, torch.float16)


def resnet50(batch=256):
    return imagenet(stock("resnet50"), sgd, batch, torch.float16)


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.mix(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norm2(x)), approximate="tanh"))


class GPT2(nn.Module):
    def __init__(self, vocabulary=50304, context=1024, width=768, heads=12, depth=12):
        super().__init__()
        self.token, self.position = nn.Embedding(vocabulary, width), nn.Embedding(context, width)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(depth)))
        self.norm = nn.LayerNorm(width)
        for table in (self.token, self.position):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, tokens):
        hidden = self.norm(self.blocks(self.token(tokens) + self.position.weight))
        return F.linear(hidden, self.token.weight).flatten(0, 1)


def gpt2(batch=16):
    tokens, targets = torch.randint(50257, (batch, 1024)), torch.randint(50257, (batch * 1024,))
    return Work(GPT2(), adamw, tokens, targets, torch.bfloat16)


def normed(inputs, outputs, side, stride=1):
    return [nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs)]


class BasicBlock(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.body = nn.Sequential(*normed(inputs, outputs, 3, stride), nn.ReLU(True), *normed(outputs, outputs, 3))
        self.skip = nn.Sequential(*normed(inputs, outputs, 1, stride)) if stride == 2 else nn.Identity()

    def forward(self, x):
        return self.body(x).add_(self.skip(x)).relu_()


def resnet18_default(batch=128):
    layers, width = [*normed(3, 64, 3), nn.ReLU(True)], 64
    for outputs in (64, 128, 256, 512):
        layers += [BasicBlock(width, outputs, outputs // width), BasicBlock(outputs, outputs, 1)]
        width = outputs
    model = nn.Sequential(*layers, nn.AvgPool2d(4), nn.Flatten(), nn.Linear(512, 10))

    def plain_sgd(parameters, gpu):
        return torch.optim.SGD(parameters, lr=1e-3, momentum=0.9)

    return Work(model, plain_sgd, torch.randn(batch, 3, 32, 32), torch.randint(10, (batch,)))


def mobilenet_v2(batch=128):
    return imagenet(stock("mobilenet_v2"), sgd, batch, torch.float16)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        widths = [64, 128, 256, 512, 512, 512, 512, 512]
        self.down, self.up = nn.ModuleList([nn.Conv2d(3, 64, 4, 2, 1)]), nn.ModuleList()
        for i in range(1, 8):
            norm = [nn.BatchNorm2d(widths[i])] if i < 7 else []
            self.down.append(nn.Sequential(nn.LeakyReLU(0.2, True), nn.Conv2d(widths[i - 1], widths[i], 4, 2, 1), *norm))
        width = 512
        for i in range(6, -1, -1):
            dropout = [nn.Dropout(0.5)] if i >= 4 else []
            self.up.append(nn.Sequential(
                nn.ReLU(True), nn.ConvTranspose2d(width, widths[i], 4, 2, 1), nn.BatchNorm2d(widths[i]), *dropout))
            width = 2 * widths[i]
        self.last = nn.Sequential(nn.ReLU(True), nn.ConvTranspose2d(width, 3, 4, 2, 1), nn.Tanh())

    def forward(self, x):
        skips = []
        for layer in self.down:
            x = layer(x)
            skips.append(x)
        skips.pop()
        for layer in self.up:
            x = torch.cat([layer(x), skips.pop()], 1)
        return self.last(x)


def unet(batch=16):
    images, wanted = torch.randn(batch, 3, 256, 256), torch.rand(batch, 3, 256, 256) * 2 - 1
    return Work(UNet(), adam(lr=2e-4, betas=(0.5, 0.999)), images, wanted, None, F.l1_loss)


def resnet50_bf16(batch=128):
    model = stock("resnet50")
    for module in model.modules():
        if isinstance(module, nn.ReLU):
            module.inplace = False
    return imagenet(model, sgd, batch, torch.bfloat16)


class HandmadeNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gain, self.shift = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x):
        centred = x - x.mean(-1, keepdim=True)
        return centred * torch.rsqrt((centred * centred).mean(-1, keepdim=True) + 1e-5) * self.gain + self.shift


class HandmadeBlock(nn.Module):
    def __init__(self, width=512, heads=8, hidden=1408):
        super().__init__()
        self.heads = heads
        self.norm1 = HandmadeNorm(width)
        self.q, self.k, self.v, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.norm2 = HandmadeNorm(width)
        self.gate, self.up, self.down = nn.Linear(width, hidden), nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, x):
        h = self.norm1(x)
        q, k, v = (f(h).unflatten(2, (self.heads, -1)).transpose(1, 2).flatten(0, 1) for f in (self.q, self.k, self.v))
        probabilities = (torch.bmm(q, k.transpose(1, 2)) * q.size(2) ** -0.5).softmax(-1)
        x = x + self.mix(torch.bmm(probabilities, v).unflatten(0, (-1, self.heads)).transpose(1, 2).flatten(2))
        h = self.norm2(x)
        gate = self.gate(h)
        return x + self.down(gate * torch.sigmoid(gate) * self.up(h))


class Handmade(nn.Module):
    """An input Linear, six blocks, a norm, mean pooling and 1000 classes."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(512, 512), *(HandmadeBlock() for _ in range(6)), HandmadeNorm(512))
        self.head = nn.Linear(512, 1000)

    def forward(self, x):
        return self.head(self.body(x).mean(1))


def handmade_block(batch=32):
    return Work(Handmade(), adamw, torch.randn(batch, 256, 512).bfloat16(), torch.randint(1000, (batch,)), torch.bfloat16)


WORKLOADS = {build.__name__: build for build in (
    convnet, charlstm, vgg16, resnet50, gpt2,
    resnet18_default, mobilenet_v2, unet, resnet50_bf16, handmade_block,
)}


def configure(name, work, device, channels_last=True):
    """Sets PyTorch's switches for a workload, and moves its model. Returns the batch on `device`."""
    tuned = name != "resnet18_default"
    torch.backends.cudnn.benchmark = tuned
    torch.set_float32_matmul_precision("high" if tuned else "highest")
    work.model.to(device)
    batch = [t.to(device, copy=True) for t in (work.inputs, work.targets)]
    if tuned and channels_last and work.inputs.dim() == 4:
        work.model.to(memory_format=torch.channels_last)
        batch = [t.contiguous(memory_format=torch.channels_last) if t.dim() == 4 else t for t in batch]
    return batch


def loss_function(work, device):
    def loss_of(inputs, targets):
        with torch.autocast(device, work.dtype, enabled=work.dtype is not None):
            return work.criterion(work.model(inputs), targets)

    return loss_of
