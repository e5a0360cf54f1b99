-- The arguments of Torch7's kernels, as fields of the layers that nn.THNN runs in their place. A row
-- has those of updateOutput, updateGradInput and accGradParameters; `_` is scratch that is not needed.

local FORWARD, BACKWARD = "input output ", "input gradOutput gradInput "
local WINDOW = "kW kH dW dH padW padH "

local signatures = {}

---@param name string
---@param settings string
---@param fromOutput? boolean whether backward takes the output
---@param extra? table more fields of the row
local function plain(name, settings, fromOutput, extra)
  local row = extra or {}
  row[1], row[2] = FORWARD .. settings, BACKWARD .. (fromOutput and "output " or "") .. settings
  signatures[name] = row
end

plain("Abs", "")
plain("Square", "")
plain("Sigmoid", "", true)
plain("Tanh", "", true)
plain("SoftMax", "", true)
plain("LogSoftMax", "", true)
plain("LogSigmoid", "_")
plain("SoftPlus", "beta threshold", true)
plain("ELU", "alpha inplace", true)
plain("HardShrink", "lambda")
plain("SoftShrink", "lambda")
plain("HardTanh", "min_val max_val inplace")
plain("LeakyReLU", "negval inplace")
plain("Threshold", "threshold val inplace")
plain("SpatialAveragePooling", WINDOW .. "ceil_mode count_include_pad")
plain("SpatialUpSamplingNearest", "scale_factor")
plain("SpatialReflectionPadding", "pad_l pad_r pad_t pad_b")
plain("SpatialReplicationPadding", "pad_l pad_r pad_t pad_b")

-- The caller's `indices` has another type than the layer's, so those are kept beside it.
local winners = setmetatable({}, { __mode = "k" })

for name, dilation in pairs({
  SpatialMaxPooling = "",
  SpatialDilatedMaxPooling = "dilationW dilationH ",
}) do
  plain(name, "key " .. WINDOW .. dilation .. "ceil_mode", false, {
    prepare = function(layer)
      local kind = layer.kW * layer.kH <= 256 and "Byte" or "Int"
      local class = require("nn.internal.grid").classBeside(layer.input, kind)
      if debug.getmetatable(winners[layer.key]) ~= class then
        winners[layer.key] = class.new()
      end
      layer.indices = winners[layer.key]
    end,
  })
end

for _, name in ipairs({ "Abs", "MSE", "SmoothL1", "DistKLDiv", "SoftMargin" }) do
  signatures[name .. "Criterion"] =
    { "input target output sizeAverage", "input target gradInput sizeAverage" }
end

---@param settings string
---@param scratch string in updateGradInput
---@param row table
---@return table row
local function convolution(settings, scratch, row)
  row[1] = FORWARD .. "weight bias _ _ " .. settings
  row[2] = BACKWARD .. "weight " .. scratch .. settings
  row[3] = "input gradOutput gradWeight gradBias _ _ " .. settings .. "scale"
  return row
end

---The layers add to gradBias only if they have a bias.
---@param layer table
local function noteBias(layer)
  layer.bias = layer.bias or layer.gradBias
end

signatures.SpatialConvolutionMM = convolution(WINDOW, "_ _ ", { prepare = noteBias })
signatures.SpatialDilatedConvolution =
  convolution(WINDOW .. "dilationW dilationH ", "_ ", { prepare = noteBias })
signatures.SpatialFullConvolution = convolution(WINDOW .. "adjW adjH ", "_ ", {
  prepare = function(layer)
    local weight = layer.weight or layer.gradWeight
    layer.nInputPlane, layer.nOutputPlane = weight:size(1), weight:size(2)
    noteBias(layer)
  end,
})

signatures.Linear = {
  FORWARD .. "weight bias _",
  BACKWARD .. "weight",
  BACKWARD .. "weight bias gradWeight gradBias _ scale",
}

return signatures
