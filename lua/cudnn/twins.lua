-- The cudnn layers that have a namesake in nn.

local check = require("nn.internal.check")
local passFor = require("nn.internal.passFor")
local setGroups = require("nn.internal.window").setGroups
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
    VolumetricDilatedConvolution
    ReLU Tanh Sigmoid SoftMax LogSoftMax BatchNormalization SpatialBatchNormalization
  ]]):gmatch("%S+")
do
  twins.PARENTS[name] = "nn." .. name
end

---As in cudnn.torch, these normalise all of a sample, and the Spatial ones each pixel's planes.
twins.SPAN_SAMPLES = { SoftMax = true, LogSoftMax = true }

---@type table<string, fun(init: function, self: table, ...: any)> constructors that differ from nn's
local CONSTRUCTORS = {}

function CONSTRUCTORS.SpatialConvolution(init, self, inputs, outputs, kW, kH, dW, dH, ...)
  local padW, padH, groups = ...
  setGroups(self, inputs, outputs, groups)
  init(self, inputs, outputs, kW, kH, dW, dH, padW, padH or 0)
end

function CONSTRUCTORS.SpatialFullConvolution(init, self, inputs, outputs, ...)
  setGroups(self, inputs, outputs, ({ ... })[9])
  init(self, inputs, outputs, ...)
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

---These chose among cuDNN's algorithms, or dropped its descriptors. Plans are now kept by shape,
---outside the layer, so there is nothing for them to do.
local ACCEPTED = {
  "setMode",
  "resetMode",
  "fastest",
  "clearDesc",
  "createIODescriptors",
  "resetDescriptors",
  "resetPoolDescriptors",
  "resetWeightDescriptors",
}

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
  if twins.SPAN_SAMPLES[name] then
    class.mode = require("nn.internal.softmax").WHOLE_SAMPLE
  elseif name:find(".BatchNormalization") then
    passFor(class, "cudnn.BatchNormalization")
  end
end

return twins
