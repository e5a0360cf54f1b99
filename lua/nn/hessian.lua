-- The diagonal of the Hessian, in its Gauss-Newton estimate, by a second backward pass that is the
-- first with every slope squared.

local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

local ipairs, pairs = ipairs, pairs

---@class nn.hessian
local hessian = {}

nn.hessian = hessian
local LINEAR = {
  "Linear",
  "SpatialConvolution",
  "SpatialConvolutionMM",
  "SpatialConvolutionLocal",
  "SpatialConvolutionMap",
  "SpatialFullConvolution",
  "SpatialFullConvolutionMap",
  "TemporalConvolution",
}
local ELEMENT_WISE = { "Tanh", "TanhShrink", "Sigmoid", "Threshold", "Square", "Sqrt", "Abs" }
local REARRANGING = { "Identity", "Reshape", "View", "SpatialZeroPadding", "SpatialMaxPooling" }

---@param module nn.Module
---@param fields table
---@return nn.Module module that has these fields in place of its own
local function standIn(module, fields)
  for key, value in pairs(module) do
    if fields[key] == nil then
      fields[key] = value
    end
  end
  return torch.setmetatable(fields, torch.type(module))
end

---@param self table
---@param input torch.Tensor
---@param diagonal torch.Tensor
---@param weight? torch.Tensor
---@return torch.Tensor diagHessianInput
local function backThrough(self, input, diagonal, weight)
  self.diagHessianInput =
    standIn(self, { weight = weight, gradInput = input.new() }):updateGradInput(
      input,
      diagonal:clone()
    )
  return self.diagHessianInput
end

---@param self table
local function initParameters(self)
  self.diagHessianInput = self.diagHessianInput or torch.Tensor()
  self.diagHessianWeight = self.diagHessianWeight or self.weight and self.weight:clone():zero()
  self.diagHessianBias = self.diagHessianBias or self.bias and self.bias:clone():zero()
  for _, module in ipairs(self.modules or {}) do
    module:initDiagHessianParameters()
  end
end

---@param self table
local function refuse(self)
  errors.raise("the class %s has no estimate of the Hessian's diagonal", torch.type(self))
end

local function enableModules()
  local Module = nn.Module
  Module.initDiagHessianParameters, Module.updateDiagHessianInput = initParameters, refuse
  function Module.accDiagHessianParameters() end
  for _, name in ipairs(REARRANGING) do
    nn[name].updateDiagHessianInput = backThrough
  end
  for _, name in ipairs(ELEMENT_WISE) do
    nn[name].updateDiagHessianInput = function(self, input, diagonal)
      return backThrough(self, input, backThrough(self, input, diagonal))
    end
  end
  for _, name in ipairs(LINEAR) do
    local class = nn[name]
    function class:updateDiagHessianInput(input, diagonal)
      return backThrough(self, input, diagonal, torch.pow(self.weight, 2))
    end
    function class:accDiagHessianParameters(input, diagonal)
      initParameters(self)
      local gradients = { gradWeight = self.diagHessianWeight, gradBias = self.diagHessianBias }
      standIn(self, gradients):accGradParameters(torch.pow(input, 2), diagonal, 1)
    end
  end
end

---@param method string
---@return function that method of nn.Sequential
local function chain(method)
  return function(self, input, diagonal)
    local modules = self.modules
    for i = #modules, 1, -1 do
      modules[i][method](modules[i], i == 1 and input or modules[i - 1].output, diagonal)
      diagonal = modules[i].diagHessianInput
    end
    self.diagHessianInput = diagonal
    return diagonal
  end
end

---Adds the methods `initDiagHessianParameters()`, `updateDiagHessianInput(input, diagonal)` and
---`accDiagHessianParameters(input, diagonal)`, which fill the fields `diagHessianInput`,
---`diagHessianWeight` and `diagHessianBias`. They work in `nn.Sequential`, `nn.Linear`, the plain,
---transposed, local, mapped and temporal convolutions, max pooling, reshaping, the common
---activations and `nn.MSECriterion`. Other classes raise an error.
function hessian.enable()
  enableModules()
  local Sequential, Criterion, MSECriterion = nn.Sequential, nn.Criterion, nn.MSECriterion
  Sequential.updateDiagHessianInput = chain("updateDiagHessianInput")
  Sequential.accDiagHessianParameters = chain("accDiagHessianParameters")
  Criterion.updateDiagHessianInput = refuse
  function MSECriterion:updateDiagHessianInput(input)
    self.diagHessianInput = input:clone():fill(self.sizeAverage and 2 / input:nElement() or 2)
    return self.diagHessianInput
  end
end

return hessian
