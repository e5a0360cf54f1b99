-- The cudnn layers that have a namesake in nn.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local torch = require("torch")

local twins = {}

---@type table<string, string> a twin's name -> the class whose code it runs
twins.PARENTS = {}
for name in
  ([[
    SpatialConvolution SpatialMaxPooling SpatialAveragePooling
    SpatialFullConvolution SpatialDilatedConvolution SpatialCrossMapLRN TemporalConvolution
    SpatialSoftMax SpatialLogSoftMax VolumetricConvolution VolumetricFullConvolution
    VolumetricMaxPooling VolumetricAveragePooling VolumetricBatchNormalization
    ReLU Tanh Sigmoid SoftMax LogSoftMax BatchNormalization SpatialBatchNormalization
  ]]):gmatch("%S+")
do
  twins.PARENTS[name] = "nn." .. name
end

---@type table<string, fun(init: function, self: table, ...: any)> constructors that differ from nn's
local CONSTRUCTORS = {}

---@param self table
---@param inputs integer
---@param outputs integer
---@param groups? integer
local function setGroups(self, inputs, outputs, groups)
  self.groups = check.size("groups", groups or 1)
  if
    check.size("nInputPlane", inputs) % self.groups ~= 0
    or check.size("nOutputPlane", outputs) % self.groups ~= 0
  then
    errors.raise(
      "%d input and %d output planes do not split into %d groups",
      inputs,
      outputs,
      groups
    )
  end
end

function CONSTRUCTORS.SpatialConvolution(init, self, inputs, outputs, kW, kH, dW, dH, ...)
  local padW, padH, groups = ...
  setGroups(self, inputs, outputs, groups)
  init(self, inputs, outputs, kW, kH, dW, dH, padW, padH or 0)
end

function CONSTRUCTORS.SpatialFullConvolution(init, self, ...)
  local groups = ({ ... })[11]
  if groups and groups ~= 1 then
    errors.raise("expected 1 group, got %s", groups)
  end
  init(self, ...)
end

function CONSTRUCTORS.SpatialAveragePooling(init, self, kW, kH, dW, dH, padW, padH)
  init(self, kW, kH, dW or kW, dH or kH, padW, padH)
end

function CONSTRUCTORS.SpatialDilatedConvolution(init, self, inputs, outputs, kW, kH, dW, dH, ...)
  local padW, padH, dilationW, dilationH, groups = ...
  setGroups(self, inputs, outputs, groups)
  init(self, inputs, outputs, kW, kH, dW, dH, padW, padH or 0, dilationW, dilationH)
end

function CONSTRUCTORS.SpatialCrossMapLRN(init, self, size, ...)
  init(self, size or 5, ...)
end

function CONSTRUCTORS.TemporalConvolution(init, self, inputs, outputs, kernel, stride, padding)
  init(self, inputs, outputs, kernel, stride)
  self.padH = check.size("the padding", padding or 0, 0)
end

function CONSTRUCTORS.VolumetricConvolution(init, self, inputs, outputs, ...)
  local kT, kW, kH, dT, dW, dH, padT, padW, padH = ...
  init(self, inputs, outputs, kT, kW, kH, dT, dW, dH, padT, padW or 0, padH or 0)
end

---These chose among cuDNN's algorithms, or dropped its descriptors. Plans are now kept by shape,
---outside the layer, so there is nothing for them to do.
local ACCEPTED = { "setMode", "resetMode", "fastest", "clearDesc", "resetWeightDescriptors" }

---@generic T
---@param self T
---@return T
local function accept(self)
  return self
end

---@param cudnn table
---@param name string
function twins.define(cudnn, name)
  local class, parent = torch.class("cudnn." .. name, twins.PARENTS[name], cudnn)
  class.__version = parent.__version
  local construct = CONSTRUCTORS[name]
  if construct then
    function class:__init(...)
      construct(parent.__init, self, ...)
    end
  end
  for _, method in ipairs(ACCEPTED) do
    class[method] = accept
  end
end

return twins
