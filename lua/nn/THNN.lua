-- Torch7's kernels, which the layers of old scripts call as `x.THNN.NAME(x:cdata(), ...)`. There
-- are kernels for the activations without weights or noise, `Linear`, `BatchNormalization`,
-- `SpatialConvolutionMM` and its transposed and dilated kin, 2-D max and average pooling, padding
-- and nearest upsampling, and the `Abs`, `MSE`, `SmoothL1`, `DistKLDiv` and `SoftMargin` criteria.
-- Each runs a pass of the stock layer, on a stand-in whose fields are the call's arguments, so
-- scratch tensors and `indices` are not written.

local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local signatures = require("nn.internal.signatures")

local ipairs, select, setmetatable = ipairs, select, setmetatable
local pack, tensorOf, unpack = table.pack, require("gtrun.ffi").tensorOf, table.unpack

local THNN = { kernels = {} }
nn.THNN = THNN

---Returns its argument, which the kernels take as it is.
---@param tensor? torch.Tensor
---@return torch.Tensor? tensor
function THNN.optionalTensor(tensor)
  return tensor
end

---@param name string of the kernel
---@param class table the stock layer's
---@param pass string
---@param signature string
---@param prepare? fun(layer: table) derives the fields that are not among the arguments
---@return function
local function fromLayer(name, class, pass, signature, prepare)
  local fields = {}
  for field in signature:gmatch("%S+") do
    fields[#fields + 1] = field
  end
  local target = pass == "updateOutput" and "output" or pass == "updateGradInput" and "gradInput"
  return function(...)
    if select("#", ...) ~= #fields then
      errors.raise("%s: expected the arguments (%s), got %d", name, signature, select("#", ...))
    end
    local layer = setmetatable({}, class)
    for i, field in ipairs(fields) do
      layer[field] = select(i, ...)
    end
    local input, given = layer.input, target and layer[target]
    if not torch.isTensor(input) or target and not torch.isTensor(given) then
      errors.raise("%s: expected tensors as input and %s", name, target or "gradOutput")
    end
    layer.output = layer.output or layer.gradOutput -- backward may check its size
    if prepare then
      prepare(layer)
    end
    local result = class[pass](layer, input, layer.gradOutput or layer.target, layer.scale)
    if given and type(result) == "number" then
      given:resize(1):fill(result)
    elseif given and result ~= given then
      given:resizeAs(result):copy(result)
    end
  end
end

local byName = {}

---@type table<torch.Tensor, torch.Tensor> a caller's save_mean -> all that backward needs
local statisticsOf = setmetatable({}, { __mode = "k" })

function byName.BatchNormalization_updateOutput(input, output, weight, bias, mean, variance, ...)
  local saveMean, saveStd, train, momentum, eps = ...
  local rows = precision.wideBuffer(statisticsOf[saveMean], input)
  kernels.batch_norm(output, rows, input, weight, bias, mean, variance, train, eps, momentum)
  statisticsOf[saveMean] = rows
  saveMean:resize(rows:size(2)):copy(rows[1])
  saveStd:resize(rows:size(2)):copy(rows[2])
end

function byName.BatchNormalization_backward(input, gradOutput, gradInput, gradWeight, gradBias, ...)
  local weight, _, _, saveMean, _, train, scale = ...
  local rows = statisticsOf[saveMean]
  if not rows then
    errors.raise("BatchNormalization_backward: its save_mean has been through no forward pass")
  end
  kernels.batch_norm_grad(
    gradInput,
    rows,
    input,
    gradOutput,
    weight,
    gradWeight,
    gradBias,
    train,
    scale
  )
end

local PASSES = { updateOutput = 1, updateGradInput = 2, accGradParameters = 3 }

setmetatable(byName, {
  __index = function(_, name)
    local family, pass = tostring(name):match("^(%w+)_(%w+)$")
    local row = signatures[family]
    local signature = row and row[PASSES[pass]]
    if not signature then
      errors.raise(
        "THNN: gtrun has no kernel %s; call the layer of nn that uses it",
        tostring(name)
      )
    end
    local class = torch.getmetatable(nn[family].__typename)
    byName[name] = fromLayer(name, class, pass, signature, row.prepare)
    return byName[name]
  end,
})

---The same kernels, taking what `cdata` gives.
local exported = setmetatable({}, {
  __index = function(known, name)
    local kernel = byName[name]
    known[name] = function(...)
      local arguments = pack(...)
      for i = 1, arguments.n do
        arguments[i] = tensorOf[arguments[i]] or arguments[i]
      end
      return kernel(unpack(arguments, 1, arguments.n))
    end
    return known[name]
  end,
})

for _, kind in ipairs({ "Float", "Double", "Half", "Cuda", "CudaDouble", "CudaHalf" }) do
  THNN.kernels["torch." .. kind .. "Tensor"] = exported
end

return THNN
