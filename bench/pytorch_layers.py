"""The cases of layer_cases.lua in eager PyTorch. Prints a JSON line for each, with its median microseconds."""
import argparse
import json
import time

import torch
import torch.nn.functional as F
from torch import linalg, nn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, default=0.2, help="spent timing each")
parser.add_argument("--tiny", action="store_true", help="run each once on a small input, on the CPU")
parser.add_argument("names", nargs="*", help="by default all of them")
options = parser.parse_args()

WARM_UP_CALLS = 3
DEVICE = "cpu" if options.tiny else "cuda"
CASES = {}
torch.backends.cudnn.benchmark = True
torch.set_float32_matmul_precision("high")
wait = (lambda: None) if options.tiny else torch.cuda.synchronize


def leading(size):
    return 2 if options.tiny else size


def normal(first, *rest):
    return lambda: torch.randn(leading(first), *rest, device=DEVICE)


def unit(*size):
    return lambda: normal(*size)().uniform_(0.1, 0.9)


def indices(limit, first, *rest):
    return lambda: torch.randint(leading(limit), (leading(first), *rest), device=DEVICE)


def signs(*size):
    return lambda: normal(*size)().sign()


def definite(side):
    def make():
        x = normal(side, leading(side))()
        return x @ x.T + side * torch.eye(len(x), device=DEVICE)

    return make


def call(name, f, *makers):
    def prepare():
        inputs = [make() for make in makers]
        return lambda: f(*inputs)

    CASES[name] = prepare


def layer(name, module, *makers):
    def prepare():
        f = module.to(DEVICE) if isinstance(module, nn.Module) else module
        forward = (lambda x: f(x)[0]) if isinstance(f, nn.RNNBase) else f
        inputs = [x.requires_grad_(x.is_floating_point()) for x in (make() for make in makers)]
        dy = torch.randn_like(forward(*inputs))

        def run():
            for x in inputs:
                x.grad = None
            forward(*inputs).backward(dy)

        return run

    CASES[name] = prepare


def loss(name, f, *makers):
    """The last maker gives the target. The loss is read, as a criterion's forward returns a number."""

    def prepare():
        inputs, target = [make().requires_grad_() for make in makers[:-1]], makers[-1]()

        def run():
            for x in inputs:
                x.grad = None
            value = f(*inputs, target)
            value.item()
            value.backward()

        return run

    CASES[name] = prepare


def with_parameter(f, *size):
    parameter = torch.randn(*size, device=DEVICE, requires_grad=True)
    return lambda x: f(x, parameter)


square, images, volumes = normal(4096, 4096), normal(16, 128, 64, 64), normal(8, 64, 16, 56, 56)
maps, rows, logits = normal(64, 256, 28, 28), normal(16384, 1024), normal(64, 50257)

layer("conv1d", nn.Conv1d(256, 256, 5), normal(64, 256, 1024))
layer("conv2d", nn.Conv2d(128, 128, 3, 1, 1), images)
layer("deconv2d", nn.ConvTranspose2d(128, 64, 4, 2, 1), images)
layer("dilated", nn.Conv2d(128, 128, 3, 1, 2, 2), images)
layer("depthwise7", nn.Conv2d(96, 96, 7, 1, 3, groups=96), normal(64, 96, 56, 56))
layer("row_conv", nn.Conv1d(256, 256, 5, groups=256), normal(64, 256, 1024))
layer("conv3d", nn.Conv3d(32, 64, 3, 1, 1), normal(8, 32, 16, 56, 56))
layer("conv3d_first", nn.Conv3d(3, 64, 3, 1, 1), normal(8, 3, 16, 112, 112))
layer("deconv3d", nn.ConvTranspose3d(64, 32, 4, 2, 1), normal(8, 64, 8, 28, 28))

layer("maxpool1d", nn.MaxPool1d(3), normal(64, 256, 1023))
layer("maxpool2d", nn.MaxPool2d(3, 2, 1), images)
layer("avgpool2d", nn.AvgPool2d(2), images)
layer("lp_pool", nn.LPPool2d(2, 2), images)
layer("maxpool3d", nn.MaxPool3d(2), volumes)
layer("avgpool3d", nn.AvgPool3d(2), volumes)
layer("adaptive_max", nn.AdaptiveMaxPool2d(6), maps)
layer("adaptive_avg", nn.AdaptiveAvgPool2d(6), maps)
layer("global_max", nn.AdaptiveMaxPool2d(1), maps)
layer("global_avg", nn.AdaptiveAvgPool2d(1), maps)
layer("fractional_max", nn.FractionalMaxPool2d(2, 45), images)
layer("unpool", lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2), images)

layer("bilinear2x", nn.UpsamplingBilinear2d(scale_factor=2), images)
layer("nearest2x", nn.Upsample(scale_factor=2), images)
layer("trilinear2x", nn.Upsample(scale_factor=2, mode="trilinear", align_corners=True), normal(8, 32, 8, 28, 28))
layer("nearest3d", nn.Upsample(scale_factor=2), normal(8, 32, 8, 28, 28))
layer("pixel_shuffle", nn.PixelShuffle(2), normal(16, 256, 64, 64))
layer("zero_pad", nn.ZeroPad2d(2), images)
layer("reflection_pad", nn.ReflectionPad2d(2), images)
layer("replication_pad3d", nn.ReplicationPad3d(1), volumes)
layer("join", lambda x, y: torch.cat([x, y], 1), images, images)
layer("max_layer", lambda x: x.max(1)[0], normal(64, 1024, 256))
layer("mean_layer", lambda x: x.mean(1), normal(64, 1024, 256))

layer("batchnorm1d", nn.BatchNorm1d(1024), rows)
layer("batchnorm2d", nn.BatchNorm2d(128), images)
layer("batchnorm3d", nn.BatchNorm3d(64), volumes)
layer("group_norm", nn.GroupNorm(32, 128), normal(32, 128, 64, 64))
layer("layer_norm", nn.LayerNorm(1024), rows)
layer("rms_norm", nn.RMSNorm(1024), rows)
layer("lrn", nn.LocalResponseNorm(5), normal(128, 96, 55, 55))
layer("l2_normalize", F.normalize, rows)
layer("softmax", nn.Softmax(1), rows)
layer("pixel_softmax", nn.LogSoftmax(1), normal(8, 21, 256, 256))
layer("prelu", nn.PReLU(64), normal(64, 64, 56, 56))
layer("rrelu", nn.RReLU(), rows)
layer("elu", nn.ELU(), rows)
layer("softplus", nn.Softplus(), rows)
layer("glu", nn.GLU(), rows)
layer("dropout", nn.Dropout(), rows)
layer("dropout2d", nn.Dropout2d(), images)

layer("linear", nn.Linear(1024, 1024), rows)
layer("weight_norm", nn.utils.parametrizations.weight_norm(nn.Linear(1024, 1024)), rows)
layer("bilinear", nn.Bilinear(128, 128, 64), normal(1024, 128), normal(1024, 128))
layer("embedding", nn.Embedding(50000, 512), indices(50000, 64, 512))
layer("scale", with_parameter(torch.mul, 1024), rows)
layer("euclidean", with_parameter(torch.cdist, 128, 256), normal(4096, 256))
layer("cosine_distance", F.cosine_similarity, rows, rows)
layer("pairwise_distance", F.pairwise_distance, rows, rows)
layer("batch_product", torch.bmm, normal(64, 512, 256), normal(64, 256, 512))
layer("gru", nn.GRU(512, 512, 2), normal(100, 64, 512))
layer("blstm", nn.LSTM(256, 256, 2, bidirectional=True), normal(200, 32, 256))

loss("mse", F.mse_loss, rows, rows)
loss("smooth_l1", F.smooth_l1_loss, rows, rows)
loss("bce", F.binary_cross_entropy, unit(16384, 1024), unit(16384, 1024))
loss("bce_logits", F.binary_cross_entropy_with_logits, rows, unit(16384, 1024))
loss("kl", lambda x, y: F.kl_div(x, y, reduction="sum") / x.numel(), rows, unit(16384, 1024))
loss("cross_entropy", F.cross_entropy, rows, indices(1024, 16384))
loss("pixel_nll", F.nll_loss, normal(8, 21, 256, 256), indices(21, 8, 256, 256))
loss("multi_margin", F.multi_margin_loss, rows, indices(1024, 16384))
loss("cosine_embedding", F.cosine_embedding_loss, rows, rows, signs(16384))

call("sort_short_rows", lambda x: x.sort(1), normal(65536, 64))
call("sort_medium_rows", lambda x: x.sort(1), square)
call("sort_rows", lambda x: x.sort(1), logits)
call("sort_columns", lambda x: x.sort(0), square)
call("sort_vector", lambda x: x.view(-1).sort(), square)
call("topk", lambda x: x.topk(50, 1), logits)
call("top5", lambda x: x.topk(5, 1), normal(4096, 1000))
call("topk_vector", lambda x: x.view(-1).topk(1000), square)
call("median", lambda x: x.median(1), normal(1024, 4096))
call("median_vector", torch.median, square)
call("mode", lambda x: x.mode(1), indices(100, 4096, 1024))
call("cumsum", lambda x: x.cumsum(1), square)
call("cumsum_columns", lambda x: x.cumsum(0), square)
call("cumsum_vector", lambda x: x.view(-1).cumsum(0), square)
call("argmax", lambda x: x.max(1), square)
call("argmax_columns", lambda x: x.max(0), square)
call("sum", lambda x: x.sum().item(), square)
call("sum_rows", lambda x: x.sum(1), square)
call("std_columns", lambda x: x.std(0), square)
call("norm_rows", lambda x: x.norm(2, 1), square)
call("renorm", lambda x: x.renorm(2, 0, 1), square)
call("histc", lambda x: x.histc(100, -3, 3), square)
call("add", torch.add, square, square)
call("tril", torch.tril, square)
call("cross", linalg.cross, normal(1 << 22, 3), normal(1 << 22, 3))
call("transpose", lambda x: x.T.contiguous(), square)
call("cat", lambda x: torch.cat([x, x], 1), square)
call("repeat", lambda x: x.repeat(2, 2), normal(2048, 2048))
call("index_rows", lambda x, i: x.index_select(0, i), square, indices(4096, 4096))
call("index_columns", lambda x, i: x.index_select(1, i), square, indices(4096, 4096))
call("index_add", lambda x, i, y: x.index_add_(0, i, y), square, indices(4096, 4096), square)
call("gather", lambda x, i: x.gather(1, i), square, indices(4096, 4096, 4096))
call("scatter", lambda x, i, y: x.scatter_(1, i, y), square, indices(4096, 4096, 4096), square)
call("masked_select", lambda x: x[x > 0], square)
call("masked_fill", lambda x: x.masked_fill_(x > 3, 0), square)
call("nonzero", lambda x: (x > 0).nonzero(), square)
call("normal", lambda x: x.normal_(), square)
call("randperm", lambda x: torch.randperm(len(x), out=x), indices(2, 1 << 20))
call("multinomial", lambda x: x.multinomial(1), unit(64, 50257))
call("multinomial_many", lambda x: x.multinomial(256), unit(64, 50257))
call("matrix_product", torch.mm, definite(2048), definite(2048))
call("matrix_vector", lambda x: x.mv(x[0]), square)
call("xcorr2", lambda x: F.conv2d(x[None], x[None, None, :2, :9]), normal(2048, 2048))
call("inverse", linalg.inv, definite(1024))
call("solve", lambda a: linalg.solve(a, a), definite(1024))
call("triangular_solve", lambda a: linalg.solve_triangular(a, a, upper=True), definite(1024))
call("least_squares", lambda a: linalg.lstsq(a, a[:, :2]), normal(4096, 256))
call("cholesky", linalg.cholesky, definite(1024))
call("cholesky_solve", lambda a: torch.cholesky_solve(a, a, upper=True), definite(1024))
call("qr", linalg.qr, definite(1024))
call("symeig", linalg.eigh, definite(1024))
call("svd", lambda a: linalg.svd(a, full_matrices=False), definite(512))
call("eig", linalg.eig, definite(256))


def measure(run):
    for _ in range(0 if options.tiny else WARM_UP_CALLS):
        run()
        wait()
    times, spent = [], 0
    while not times or not options.tiny and spent < options.seconds:
        start = time.perf_counter()
        run()
        wait()
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return 1e6 * sorted(times)[len(times) // 2]


for name in options.names or CASES:
    print(json.dumps({"layer": name, "mode": "eager", "us": round(measure(CASES[name]()), 1)}), flush=True)
