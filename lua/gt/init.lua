-- All that gtrun adds to Torch7: transformers, pretrained models, data loaders, checkpoints, logs
-- and training on several GPUs.

local core = require("gtrun.core")
local fields = require("gtrun.base.fields")
local lazy = require("gtrun.base.lazy")
local errors = require("gtrun.base.errors")
require("torch")

local tostring, type = tostring, type

---@class gt
---@field [string] any
---@field version string The version of gtrun.
local gt = { version = core.version }

---Chooses how float arithmetic runs on a GPU's tensor cores, which round their inputs to TF32's 11
---significant bits. By default convolutions and recurrent layers use them, and matrix multiplication
---is in full float, as in PyTorch.
---@param precision "default"|"float"|"tf32" `"float"` keeps all of them in full float, and `"tf32"` none
function gt.setPrecision(precision)
  if precision ~= "default" and precision ~= "float" and precision ~= "tf32" then
    errors.raise("setPrecision: expected 'default', 'float' or 'tf32', got %s", tostring(precision))
  end
  core.setting("tf32", precision == "tf32")
  core.setting("tf32_layers", precision ~= "float")
end

---The setting of `gt.setPrecision`.
---@return "default"|"float"|"tf32"
function gt.getPrecision()
  return core.setting("tf32") and "tf32" or core.setting("tf32_layers") and "default" or "float"
end

---@param op string
---@param name string
---@return fun(on: boolean): boolean switch returns the setting it replaces
local function switch(op, name)
  return function(on)
    if type(on) ~= "boolean" then
      errors.raise("%s: expected true or false, got %s", op, errors.describe(on))
    end
    return core.setting(name, on)
  end
end

---`(on): boolean` Makes runs on one GPU repeat bit for bit, at some cost in speed. Returns the
---setting that it replaces.
gt.setDeterministic = switch("setDeterministic", "deterministic")
---`setQueue(on): boolean`, `setFusion`, `setReplay`, `setLayout`
---These turn the optimisations of Cuda tensors off or on, for measuring or debugging: queueing
---operations, fusing them into one kernel, replaying them as CUDA graphs, and keeping images
---channels-last. All are on at first. Each returns the setting that it replaces.
gt.setQueue = switch("setQueue", "queue")
gt.setFusion = switch("setFusion", "fusion")
gt.setReplay = switch("setReplay", "replay")
gt.setLayout = switch("setLayout", "layout")

---`()` Launches the queued operations now, and does not wait for them.
gt.flush = fields.strict("flush", core.flush, 0)

---Totals so far of operations, launches, fusions and replays on Cuda devices, by name.
---@type fun(): table<string, integer>
gt.counts = fields.strict("counts", core.counts, 0)

---Bytes that tensors and workspaces hold now, and the most they have held.
---@param device? integer 0 for the CPU; by default the current Cuda device
---@param restart? boolean start a new peak from here
---@return integer bytes
---@return integer peak
function gt.memory(device, restart)
  return core.cuda.held(device, restart)
end

---@type table<string, string> field -> the module that it is, loaded on first use
local LAZY = {
  LossScaler = "gt.LossScaler",
  checkpoint = "gt.checkpoint",
  clipGradNorm = "gt.clipGradNorm",
  data = "gt.data",
  dist = "gt.dist",
  dlpack = "gt.dlpack",
  grad = "gt.grad",
  io = "gt.io",
  kernel = "gt.kernel",
  log = "gt.log",
  nn = "gt.nn",
  pointwise = "gt.pointwise",
  pretrained = "gt.pretrained",
  profile = "gt.profile",
  schedule = "gt.schedule",
  shareBuffers = "gt.shareBuffers",
}
lazy.all("gt.grad.control", "detach flatten recompute trace withGradient", LAZY)
lazy.all("gt.functions.einsum", "einsum", LAZY)
lazy.all(
  "gt.functions.tensors",
  "argmax argmin isnan logSoftmax logsumexp matmul softmax stack unsqueeze where",
  LAZY
)
lazy.all(
  "gt.functions.layers",
  [[ attention avgPool2d batchNorm conv1d conv2d convTranspose2d crossEntropy dropout gelu groupNorm
    layerNorm leakyRelu linear maxPool2d relu rmsNorm silu softplus upsample2d ]],
  LAZY
)

_G.gt = gt
return lazy.install(fields.strictAll("", gt), LAZY)
