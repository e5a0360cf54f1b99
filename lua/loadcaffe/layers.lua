-- Makes modules from Caffe's layers.

local array = require("gtrun.base.array")
local nn = require("nn")

local concat, ipairs, mathType, tostring, type = table.concat, ipairs, math.type, tostring, type

---@class loadcaffe.Layer
---@field name string
---@field type string as the file spells it
---@field kind string the type in lower case, without underscores
---@field message loadcaffe.Message
---@field source string the file that describes it
---@field weightsFile string
---@field blobs loadcaffe.Message[]
---@field read table<string, table<string, boolean>> the settings that were asked for, by block

---@param layer loadcaffe.Layer
---@param file string
---@param message string a format
---@param ... any
local function fail(layer, file, message, ...)
  array.fail("loadcaffe", file, "has in the layer '%s' %s", layer.name, message:format(...))
end

---@alias loadcaffe.Getter fun(key: string, default: any, position?: integer): any

---Makes a function that gives a setting, checked against the type of its default.
---@param layer loadcaffe.Layer
---@param block string
---@return loadcaffe.Getter
local function settings(layer, block)
  local message = (layer.message[block] or {})[1] or {}
  local read = {}
  layer.read[block] = read
  return function(key, default, position)
    read[key] = true
    local values = type(message) == "table" and message[key] or {}
    local value = values[math.min(position or #values, #values)]
    if value == nil then
      return default
    elseif type(default) == "boolean" and (value == 0 or value == 1) then
      return value == 1
    elseif type(value) ~= type(default) or mathType(default) == "integer" and value % 1 ~= 0 then
      local expected = mathType(default) == "integer" and "whole number" or type(default)
      fail(layer, layer.source, "%s as %s; expected a %s", tostring(value), key, expected)
    end
    return value
  end
end

---@param layer loadcaffe.Layer
---@param get loadcaffe.Getter
---@param key string such as "pad"
---@param default integer
---@return integer width
---@return integer height
local function sides(layer, get, key, default)
  local both = key == "kernel" and "kernel_size" or key
  local width, height =
    get(key .. "_w", get(both, default, 2)), get(key .. "_h", get(both, default, 1))
  local least = key == "pad" and 0 or 1
  if math.min(width, height) < least or math.max(width, height) >= 1 << 31 then
    fail(layer, layer.source, "a %s of %dx%d; expected %d or more", both, height, width, least)
  end
  return width, height
end

---@param layer loadcaffe.Layer
---@param position integer
---@return torch.Tensor values a vector
---@return integer[] shape as the blob declares it
local function blob(layer, position)
  local message, what = layer.blobs[position], position == 1 and "weights" or "bias"
  if not (message and message.data) then
    fail(layer, layer.weightsFile, "no %s, which '%s' calls for", what, layer.source)
  end
  local values = #message.data == 1 and message.data[1]
    or message.data[1].new():cat(message.data, 1)
  local shape = message.shape and (message.shape[1].dim or {}) or {}
  for d, key in ipairs(message.shape and {} or { "num", "channels", "height", "width" }) do
    shape[d] = message[key] and message[key][1] or 0
  end
  if values:dim() == 0 or array.count(shape) ~= values:nElement() then
    local problem = "%s of the size %s with %d values"
    fail(layer, layer.weightsFile, problem, what, concat(shape, "x"), values:nElement())
  end
  return values, shape
end

---@param layer loadcaffe.Layer
---@param shape integer[]
---@param fits boolean
---@param expected string
local function checkShape(layer, shape, fits, expected)
  if not fits then
    local problem = "weights of the size %s, but '%s' calls for %s"
    fail(layer, layer.weightsFile, problem, concat(shape, "x"), layer.source, expected)
  end
end

---@param layer loadcaffe.Layer
---@param module nn.Module
---@param weights torch.Tensor
---@param hasBias boolean
---@return nn.Module module
local function fill(layer, module, weights, hasBias)
  module.weight:copy(weights)
  if not hasBias then
    return module:noBias()
  end
  local bias = blob(layer, 2)
  if bias:nElement() ~= module.bias:nElement() then
    local problem = "%d biases for %d outputs"
    fail(layer, layer.weightsFile, problem, bias:nElement(), module.bias:nElement())
  end
  module.bias:copy(bias)
  return module
end

---By kind. One that cannot honour a setting returns nil and that setting.
---@type table<string, fun(layer: loadcaffe.Layer, backend: table, flat: boolean): nn.Module?, string?>
local layers = {}

function layers.convolution(layer, backend)
  local get = settings(layer, "convolution_param")
  local weights, shape = blob(layer, 1)
  if get("axis", 1) ~= 1 or #shape ~= 4 then
    return nil, "other than two spatial dimensions"
  end
  local outputs, groups = get("num_output", 0), get("group", 1)
  local kW, kH = sides(layer, get, "kernel", 0)
  local dW, dH = sides(layer, get, "stride", 1)
  local padW, padH = sides(layer, get, "pad", 0)
  local gapW, gapH = sides(layer, get, "dilation", 1)
  local fits = shape[1] == outputs and shape[3] == kH and shape[4] == kW
  checkShape(layer, shape, fits, ("%dxNx%dx%d"):format(outputs, kH, kW))
  if groups < 1 or outputs % groups ~= 0 then
    fail(layer, layer.source, "%d outputs in %d groups", outputs, groups)
  end
  local module
  if gapW * gapH > 1 then
    module = nn.SpatialDilatedConvolution(shape[2], outputs, kW, kH, dW, dH, padW, padH, gapW, gapH)
  else
    module = backend.SpatialConvolution(shape[2], outputs, kW, kH, dW, dH, padW, padH)
  end
  if groups > 1 then
    module.groups, module.nInputPlane = groups, shape[2] * groups
  end
  return fill(layer, module, weights, get("bias_term", true))
end

function layers.innerproduct(layer)
  local get = settings(layer, "inner_product_param")
  if get("axis", 1) ~= 1 then
    return nil, "an axis other than 1"
  end
  local weights, shape = blob(layer, 1)
  local outputs, transposed = get("num_output", 0), get("transpose", false)
  local rows, columns = shape[#shape - 1] or 1, shape[#shape] or 1
  local fits = rows * columns == weights:nElement() and outputs == (transposed and columns or rows)
  checkShape(layer, shape, fits, (transposed and "Nx%d" or "%dxN"):format(outputs))
  weights = transposed and weights:view(rows, columns):t() or weights
  local module = nn.Linear(rows * columns // outputs, outputs)
  return fill(layer, module, weights, get("bias_term", true))
end

function layers.pooling(layer, backend)
  local get = settings(layer, "pooling_param")
  local method = ({ MAX = "Max", AVE = "Average" })[get("pool", "MAX")]
  if not method then
    return nil, "the method " .. get("pool", "MAX")
  end
  local rounding, roundsUp = get("round_mode", "CEIL"), get("ceil_mode", true) -- a fork's name
  local padW, padH = sides(layer, get, "pad", 0)
  local dW, dH = sides(layer, get, "stride", 1)
  if rounding ~= "CEIL" and rounding ~= "FLOOR" then
    return nil, "the round_mode " .. rounding
  elseif get("global_pooling", false) then
    if padW + padH > 0 then
      return nil, "global_pooling with a pad"
    end
    return nn["SpatialAdaptive" .. method .. "Pooling"](1, 1)
  end
  local kW, kH = sides(layer, get, "kernel", 0)
  local module = backend["Spatial" .. method .. "Pooling"](kW, kH, dW, dH, padW, padH)
  return roundsUp and rounding == "CEIL" and module:ceil() or module
end

function layers.lrn(layer, backend)
  local get = settings(layer, "lrn_param")
  if get("norm_region", "ACROSS_CHANNELS") ~= "ACROSS_CHANNELS" then
    return nil, "normalisation within a channel"
  end
  local size = get("local_size", 5)
  return backend.SpatialCrossMapLRN(size, get("alpha", 1.0), get("beta", 0.75), get("k", 1.0))
end

function layers.relu(layer, backend)
  local slope = settings(layer, "relu_param")("negative_slope", 0.0)
  return slope == 0 and backend.ReLU(true) or nn.LeakyReLU(slope, slope > 0)
end

function layers.sigmoid(_, backend)
  return backend.Sigmoid()
end

function layers.tanh(_, backend)
  return backend.Tanh()
end

function layers.absval()
  return nn.Abs()
end

function layers.dropout(layer)
  local get = settings(layer, "dropout_param")
  return nn.Dropout(get("dropout_ratio", 0.5), not get("scale_train", true))
end

function layers.flatten(layer)
  local get = settings(layer, "flatten_param")
  if get("axis", 1) ~= 1 or get("end_axis", -1) ~= -1 then
    return nil, "only some of the axes"
  end
  return nn.View(-1):setNumInputDims(3)
end

---Caffe normalises the planes at each pixel, which cudnn.SoftMax does only for rows.
function layers.softmax(layer, backend, flat)
  if settings(layer, "softmax_param")("axis", 1) ~= 1 then
    return nil, "an axis other than 1"
  end
  return (flat or backend == nn) and backend.SoftMax() or backend.SpatialSoftMax()
end
layers.softmaxloss, layers.softmaxwithloss = layers.softmax, layers.softmax

return layers
