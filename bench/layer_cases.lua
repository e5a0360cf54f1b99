-- The cases of layers.lua: a layer or function from each family in the manual, on float Cuda
-- tensors. pytorch_layers.py has the same ones under the same names.

require("cunn")
require("cudnn")
local gt = require("gt")

local cases = { list = {}, tiny = false }

---@alias bench.Maker fun(): any makes an input

---The size of a first dimension, which is all that shrinks in a tiny run.
---@param size integer
---@return integer
local function leading(size)
  return cases.tiny and 2 or size
end

---@param first integer
---@param ... integer
---@return bench.Maker
local function normal(first, ...)
  local rest = { ... }
  return function()
    return torch.CudaTensor(leading(first), table.unpack(rest)):normal()
  end
end

---@param ... integer
---@return bench.Maker maker of numbers from 0.1 to 0.9
local function unit(...)
  local make = normal(...)
  return function()
    return make():uniform(0.1, 0.9)
  end
end

---@param limit integer
---@param ... integer
---@return bench.Maker maker of longs from 1 to the limit
local function indices(limit, ...)
  local make = normal(...)
  return function()
    return make():cudaLong():random(leading(limit))
  end
end

---@param ... integer
---@return bench.Maker maker of 1 and -1
local function signs(...)
  local make = normal(...)
  return function()
    return make():sign()
  end
end

---@param ... bench.Maker
---@return bench.Maker maker of a table of their results
local function several(...)
  local makers = { ... }
  return function()
    local made = {}
    for i, make in ipairs(makers) do
      made[i] = make()
    end
    return made
  end
end

---@param side integer
---@return bench.Maker maker of a well-conditioned positive definite matrix
local function definite(side)
  return function()
    local x = normal(side, leading(side))()
    return x * x:t() + torch.eye(x:size(1)):cuda() * side
  end
end

---Adds a function of its inputs.
---@param name string
---@param f function
---@param ... bench.Maker
local function call(name, f, ...)
  local make = several(...)
  local function prepare()
    local inputs = make()
    return function()
      f(table.unpack(inputs))
    end
  end
  table.insert(cases.list, { name = name, prepare = prepare })
end

---Adds a layer's forward and backward.
---@param name string
---@param make bench.Maker
---@param class function|table
---@param ... any the class's arguments
local function layer(name, make, class, ...)
  local arguments = table.pack(...)
  local function prepare()
    local module, x = class(table.unpack(arguments, 1, arguments.n)):cuda(), make()
    local dy = module:forward(x):clone():normal()
    return function()
      module:forward(x)
      module:backward(x, dy)
    end
  end
  table.insert(cases.list, { name = name, prepare = prepare })
end

---Adds a criterion's forward and backward.
---@param name string
---@param class function|table
---@param makeInput bench.Maker
---@param makeTarget bench.Maker
local function loss(name, class, makeInput, makeTarget)
  local function prepare()
    local criterion, x, target = class():cuda(), makeInput(), makeTarget()
    return function()
      criterion:forward(x, target)
      criterion:backward(x, target)
    end
  end
  table.insert(cases.list, { name = name, prepare = prepare })
end

local square, images, volumes =
  normal(4096, 4096), normal(16, 128, 64, 64), normal(8, 64, 16, 56, 56)
local maps, rows, logits = normal(64, 256, 28, 28), normal(16384, 1024), normal(64, 50257)

-- Convolutions
layer("conv1d", normal(64, 1024, 256), nn.TemporalConvolution, 256, 256, 5)
layer("conv2d", images, nn.SpatialConvolution, 128, 128, 3, 3, 1, 1, 1, 1)
layer("deconv2d", images, nn.SpatialFullConvolution, 128, 64, 4, 4, 2, 2, 1, 1)
layer("dilated", images, nn.SpatialDilatedConvolution, 128, 128, 3, 3, 1, 1, 2, 2, 2, 2)
layer("depthwise7", normal(64, 96, 56, 56), cudnn.SpatialConvolution, 96, 96, 7, 7, 1, 1, 3, 3, 96)
layer("row_conv", normal(64, 1024, 256), nn.TemporalRowConvolution, 256, 5)
layer(
  "conv3d",
  normal(8, 32, 16, 56, 56),
  nn.VolumetricConvolution,
  32,
  64,
  3,
  3,
  3,
  1,
  1,
  1,
  1,
  1,
  1
)
layer(
  "conv3d_first",
  normal(8, 3, 16, 112, 112),
  nn.VolumetricConvolution,
  3,
  64,
  3,
  3,
  3,
  1,
  1,
  1,
  1,
  1,
  1
)
layer(
  "deconv3d",
  normal(8, 64, 8, 28, 28),
  nn.VolumetricFullConvolution,
  64,
  32,
  4,
  4,
  4,
  2,
  2,
  2,
  1,
  1,
  1
)

-- Pooling
layer("maxpool1d", normal(64, 1023, 256), nn.TemporalMaxPooling, 3, 3)
layer("maxpool2d", images, nn.SpatialMaxPooling, 3, 3, 2, 2, 1, 1)
layer("avgpool2d", images, nn.SpatialAveragePooling, 2, 2, 2, 2)
layer("lp_pool", images, nn.SpatialLPPooling, 128, 2, 2, 2, 2, 2)
layer("maxpool3d", volumes, nn.VolumetricMaxPooling, 2, 2, 2, 2, 2, 2)
layer("avgpool3d", volumes, nn.VolumetricAveragePooling, 2, 2, 2, 2, 2, 2)
layer("adaptive_max", maps, nn.SpatialAdaptiveMaxPooling, 6, 6)
layer("adaptive_avg", maps, nn.SpatialAdaptiveAveragePooling, 6, 6)
layer("global_max", maps, nn.SpatialAdaptiveMaxPooling, 1, 1)
layer("global_avg", maps, nn.SpatialAdaptiveAveragePooling, 1, 1)
layer("fractional_max", images, nn.SpatialFractionalMaxPooling, 2, 2, 45, 45)
layer("unpool", images, function()
  local pooling = nn.SpatialMaxPooling(2, 2, 2, 2)
  return nn.Sequential():add(pooling):add(nn.SpatialMaxUnpooling(pooling))
end)

-- Resizing, padding and shapes
layer("bilinear2x", images, nn.SpatialUpSamplingBilinear, 2)
layer("nearest2x", images, nn.SpatialUpSamplingNearest, 2)
layer("trilinear2x", normal(8, 32, 8, 28, 28), nn.UpSampling, 2, "linear")
layer("nearest3d", normal(8, 32, 8, 28, 28), nn.UpSampling, 2, "nearest")
layer("pixel_shuffle", normal(16, 256, 64, 64), nn.PixelShuffle, 2)
layer("zero_pad", images, nn.SpatialZeroPadding, 2, 2, 2, 2)
layer("reflection_pad", images, nn.SpatialReflectionPadding, 2, 2, 2, 2)
layer("replication_pad3d", volumes, nn.VolumetricReplicationPadding, 1, 1, 1, 1, 1, 1)
layer("join", several(images, images), nn.JoinTable, 2)
layer("max_layer", normal(64, 1024, 256), nn.Max, 2)
layer("mean_layer", normal(64, 1024, 256), nn.Mean, 2)

-- Normalisation, transfer functions and noise
layer("batchnorm1d", rows, nn.BatchNormalization, 1024)
layer("batchnorm2d", images, nn.SpatialBatchNormalization, 128)
layer("batchnorm3d", volumes, nn.VolumetricBatchNormalization, 64)
layer("group_norm", normal(32, 128, 64, 64), gt.nn.GroupNorm, 32, 128)
layer("layer_norm", rows, gt.nn.LayerNorm, 1024)
layer("rms_norm", rows, gt.nn.RMSNorm, 1024)
layer("lrn", normal(128, 96, 55, 55), nn.SpatialCrossMapLRN, 5)
layer("l2_normalize", rows, nn.Normalize, 2)
layer("softmax", rows, nn.SoftMax)
layer("pixel_softmax", normal(8, 21, 256, 256), nn.SpatialLogSoftMax)
layer("prelu", normal(64, 64, 56, 56), nn.PReLU, 64)
layer("rrelu", rows, nn.RReLU)
layer("elu", rows, nn.ELU)
layer("softplus", rows, nn.SoftPlus)
layer("glu", rows, nn.GatedLinearUnit)
layer("dropout", rows, nn.Dropout)
layer("dropout2d", images, nn.SpatialDropout)

-- Learnt layers, pairs and recurrences
layer("linear", rows, nn.Linear, 1024, 1024)
layer("weight_norm", rows, nn.LinearWeightNorm, 1024, 1024)
layer("bilinear", several(normal(1024, 128), normal(1024, 128)), nn.Bilinear, 128, 128, 64)
layer("embedding", indices(50000, 64, 512), nn.LookupTable, 50000, 512)
layer("scale", rows, nn.CMul, 1024)
layer("euclidean", normal(4096, 256), nn.Euclidean, 256, 128)
layer("cosine_distance", several(rows, rows), nn.CosineDistance)
layer("pairwise_distance", several(rows, rows), nn.PairwiseDistance, 2)
layer("batch_product", several(normal(64, 512, 256), normal(64, 256, 512)), nn.MM)
layer("gru", normal(100, 64, 512), cudnn.GRU, 512, 512, 2)
layer("blstm", normal(200, 32, 256), cudnn.BLSTM, 256, 256, 2)

-- Criteria
loss("mse", nn.MSECriterion, rows, rows)
loss("smooth_l1", nn.SmoothL1Criterion, rows, rows)
loss("bce", nn.BCECriterion, unit(16384, 1024), unit(16384, 1024))
loss("bce_logits", nn.MultiLabelSoftMarginCriterion, rows, unit(16384, 1024))
loss("kl", nn.DistKLDivCriterion, rows, unit(16384, 1024))
loss("cross_entropy", nn.CrossEntropyCriterion, rows, indices(1024, 16384))
loss("pixel_nll", nn.SpatialClassNLLCriterion, normal(8, 21, 256, 256), indices(21, 8, 256, 256))
loss("multi_margin", nn.MultiMarginCriterion, rows, indices(1024, 16384))
loss("cosine_embedding", nn.CosineEmbeddingCriterion, several(rows, rows), signs(16384))

-- Functions, each as its name, its code and its inputs.
-- stylua: ignore start
call("sort_short_rows", function(x) x:sort(2) end, normal(65536, 64))
call("sort_medium_rows", function(x) x:sort(2) end, square)
call("sort_rows", function(x) x:sort(2) end, logits)
call("sort_columns", function(x) x:sort(1) end, square)
call("sort_vector", function(x) x:view(-1):sort() end, square)
call("topk", function(x) x:topk(50, 2, true) end, logits)
call("top5", function(x) x:topk(5, 2, true) end, normal(4096, 1000))
call("topk_vector", function(x) x:view(-1):topk(1000, 1, true) end, square)
call("median", function(x) x:median(2) end, normal(1024, 4096))
call("median_vector", function(x) x:view(-1):median() end, square)
call("mode", function(x) x:mode(2) end, indices(100, 4096, 1024))
call("cumsum", function(x) x:cumsum(2) end, square)
call("cumsum_columns", function(x) x:cumsum(1) end, square)
call("cumsum_vector", function(x) x:view(-1):cumsum() end, square)
call("argmax", function(x) x:max(2) end, square)
call("argmax_columns", function(x) x:max(1) end, square)
call("sum", function(x) x:sum() end, square)
call("sum_rows", function(x) x:sum(2) end, square)
call("std_columns", function(x) x:std(1) end, square)
call("norm_rows", function(x) x:norm(2, 2) end, square)
call("renorm", function(x) torch.renorm(x, 2, 1, 1) end, square)
call("histc", function(x) torch.histc(x, 100, -3, 3) end, square)
call("add", torch.add, square, square)
call("tril", torch.tril, square)
call("cross", function(x, y) torch.cross(x, y, 2) end, normal(1 << 22, 3), normal(1 << 22, 3))
call("transpose", function(x) x:t():contiguous() end, square)
call("cat", function(x) torch.cat(x, x, 2) end, square)
call("repeat", function(x) x:repeatTensor(2, 2) end, normal(2048, 2048))
call("index_rows", function(x, i) x:index(1, i) end, square, indices(4096, 4096))
call("index_columns", function(x, i) x:index(2, i) end, square, indices(4096, 4096))
call("index_add", function(x, i, y) x:indexAdd(1, i, y) end, square, indices(4096, 4096), square)
call("gather", function(x, i) x:gather(2, i) end, square, indices(4096, 4096, 4096))
call("scatter", function(x, i, y) x:scatter(2, i, y) end, square, indices(4096, 4096, 4096), square)
call("masked_select", function(x) x:maskedSelect(x:gt(0)) end, square)
call("masked_fill", function(x) x:maskedFill(x:gt(3), 0) end, square)
call("nonzero", function(x) x:gt(0):nonzero() end, square)
call("normal", function(x) x:normal() end, square)
call("randperm", function(x) x:randperm(x:size(1)) end, indices(2, 1 << 20))
call("multinomial", function(x) torch.multinomial(x, 1) end, unit(64, 50257))
call("multinomial_many", function(x) torch.multinomial(x, 256) end, unit(64, 50257))
call("matrix_product", torch.mm, definite(2048), definite(2048))
call("matrix_vector", function(x) torch.mv(x, x[1]) end, square)
call("xcorr2", function(x) torch.xcorr2(x, x:sub(1, 2, 1, 9)) end, normal(2048, 2048))
call("inverse", torch.inverse, definite(1024))
call("solve", function(a) torch.gesv(a, a) end, definite(1024))
call("triangular_solve", function(a) torch.trtrs(a, a) end, definite(1024))
call("least_squares", function(a) torch.gels(a:narrow(2, 1, 2), a) end, normal(4096, 256))
call("cholesky", torch.potrf, definite(1024))
call("cholesky_solve", function(a) torch.potrs(a, a) end, definite(1024))
call("qr", torch.qr, definite(1024))
call("symeig", function(a) torch.symeig(a, "V") end, definite(1024))
call("svd", torch.svd, definite(512))
call("eig", function(a) torch.eig(a, "V") end, definite(256))
-- stylua: ignore end

return cases
