-- Torch7's names for layers that use NVIDIA's cuDNN, and the recurrent layers. `nn`'s layers
-- already use cuDNN on a GPU, so their twins here run the same code, and differ only in name, in a
-- few defaults and in what a softmax spans.

require("cunn")
local lazy = require("gtrun.base.lazy")
local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

local pcall, rawset, require = pcall, rawset, require

---@class cudnn
---@field benchmark boolean whether each convolution's candidate plans are timed; true by default
---@field version integer that of the cuDNN library, as in 91900
---@field [string] any
---@field fastest boolean Has no effect.
---@field verbose boolean Has no effect.
---@field useFindEx boolean Has no effect.
---@field find table Has no effect, and neither has its function `reset`.
local cudnn = { fastest = false, verbose = false, useFindEx = false }

-- These managed cuDNN's handles, plans and arithmetic. Scripts still call them, to no effect.
---`cudnn.getHandle()`, `reset`, `configureMath`
---These have no effect. They managed cuDNN's handles, plans and arithmetic.

local function accept() end
cudnn.getHandle, cudnn.reset, cudnn.configureMath, cudnn.find =
  accept, accept, accept, { reset = accept }

---The name of the type that cuDNN computes in for a class of tensor. Half is computed in float.
---@param class string
---@return string type
function cudnn.configmap(class)
  return class == "torch.CudaDoubleTensor" and "CUDNN_DATA_DOUBLE" or "CUDNN_DATA_FLOAT"
end

---@type table<string, string> cuDNN's name for the elements of each class of tensor that it takes
cudnn.typemap = {
  ["torch.CudaBFloat16Tensor"] = "CUDNN_DATA_BFLOAT16",
  ["torch.CudaDoubleTensor"] = "CUDNN_DATA_DOUBLE",
  ["torch.CudaHalfTensor"] = "CUDNN_DATA_HALF",
  ["torch.CudaTensor"] = "CUDNN_DATA_FLOAT",
}

---Raises an error: cuDNN's own functions cannot be called from Lua.
---@param name string
function cudnn.errcheck(name)
  errors.raise(
    "errcheck: %s cannot be called from Lua; use a layer, cudnn.functional or a C module",
    name
  )
end

local twins = require("cudnn.twins")

local SPATIAL = [[
  SpatialCrossEntropyCriterion SpatialDivisiveNormalization VolumetricCrossEntropyCriterion
  VolumetricLogSoftMax VolumetricSoftMax
]]

local homes = lazy.each("cudnn.", "functional ClippedReLU")
lazy.all("cudnn.RNN", "LSTM GRU RNN BLSTM BGRU RNNTanh RNNReLU", homes)
lazy.all("cudnn.spatial", SPATIAL, homes)

---Changes the class of each layer that has a twin, in place. It changes no timing, and no result
---but that of SoftMax and LogSoftMax over images, which in cudnn span the whole sample.
---@param model nn.Module
---@param package? table cudnn, the default, or nn
---@param exclude? fun(module: nn.Module): boolean? true leaves that layer alone
---@return nn.Module model
function cudnn.convert(model, package, exclude)
  package = package or cudnn
  -- A script's criterion that holds a network may offer `replace` alone.
  if not (type(model) == "table" and (model.apply or model.replace)) then
    errors.raise("convert: expected a module, got %s", errors.describe(model))
  elseif package ~= cudnn and package ~= nn then
    errors.raise("convert: expected the package cudnn or nn, got %s", errors.describe(package))
  end
  local function rename(module)
    local name = torch.type(module):match(package == nn and "^cudnn%.(.*)" or "^nn%.(.*)")
    if name == "SpatialConvolutionMM" and not (exclude and exclude(module)) then
      for _, field in ipairs({ "weight", "gradWeight" }) do
        local matrix = module[field]
        module[field] = matrix and matrix:view(module.nOutputPlane, -1, module.kH, module.kW)
      end
      torch.setmetatable(module, "cudnn.SpatialConvolution")
    elseif twins.PARENTS[name] and not (exclude and exclude(module)) then
      if twins.SPAN_SAMPLES[name] then
        module.mode = nil -- which Torch7's files have; the class decides what it spans
      end
      torch.setmetatable(module, package == nn and twins.PARENTS[name] or "cudnn." .. name)
    end
    return module
  end
  local visit = model.apply or model.replace
  visit(model, rename)
  return model
end

---@return integer version 9.0 for host-backed devices on a machine without the library
local function libraryVersion()
  local found, libraries = pcall(core.cuda.libraries)
  local major, minor, patch = (found and libraries.cudnn or ""):match("^(%d+)%.(%d+)%.?(%d*)")
  return math.tointeger((major or 9) * 10000 + (minor or 0) * 100 + (tonumber(patch) or 0)) or 0
end

lazy.all(libraryVersion, "version", homes)
for name in pairs(twins.PARENTS) do
  homes[name] = homes[name] or function()
    twins.define(cudnn, name)
  end
end

lazy.install(cudnn, homes, function(name)
  if name == "benchmark" then
    return core.setting("tune")
  end
end)
getmetatable(cudnn).__newindex = function(_, name, value)
  if name == "benchmark" then
    core.setting("tune", value and true or false)
  else
    rawset(cudnn, name, value)
  end
end

_G.cudnn = cudnn
return cudnn
