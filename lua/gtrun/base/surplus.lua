-- Refuses the arguments that the constructor of a bundled layer or criterion would ignore, such as
-- the dimension in nn.SoftMax(-1). Torch7 ignored them, so its programs pass some by habit; those
-- that could not change a result under any reading are let through.

local errors = require("gtrun.base.errors")
local stock = require("gtrun.base.stock")

local getinfo, match, select, tostring, type = debug.getinfo, string.match, select, tostring, type

---@type table<string, integer> for constructors whose parameter lists do not show it
local COUNTS = {
  ["cudnn.BGRU"] = 6,
  ["cudnn.BLSTM"] = 6,
  ["cudnn.GRU"] = 6,
  ["cudnn.LSTM"] = 6,
  ["cudnn.RNNReLU"] = 6,
  ["cudnn.RNNTanh"] = 6,
  ["cudnn.SpatialDilatedConvolution"] = 11,
  ["cudnn.SpatialFullConvolution"] = 11,
  ["cudnn.TemporalConvolution"] = 5,
  DataParallelTable = 3,
  SpatialAveragePooling = 6,
  SpatialConvolution = 9,
  SpatialConvolutionLocal = 10,
  SpatialConvolutionMM = 9,
  SpatialCrossMapLRN = 4,
  SpatialDepthWiseConvolution = 8,
  SpatialDilatedConvolution = 10,
  SpatialDilatedMaxPooling = 8,
  SpatialFullConvolution = 10,
  VolumetricConvolution = 11,
  VolumetricDilatedConvolution = 14,
  VolumetricDilatedMaxPooling = 12,
  VolumetricFullConvolution = 14,
  VolumetricReplicationPadding = 6,
}

---@type table<string, fun(value: any, first: any): boolean> by a class's name without its package
local HARMLESS = {}

---@param names string
---@param test fun(value: any, first: any): boolean
local function allow(names, test)
  for name in names:gmatch("%S+") do
    HARMLESS[name] = test
  end
end

-- A wish to work in place, or fast.
allow(
  [[Abs Dropout ELU Exp GELU HardShrink HardTanh LeakyReLU Log LogSigmoid LogSoftMax PReLU ReLU
  ReLU6 SiLU Sigmoid SoftMax SoftMin SoftPlus SoftShrink SoftSign SpatialDropout SpatialLogSoftMax
  SpatialSoftMax Sqrt Square Tanh TanhShrink Threshold VolumetricLogSoftMax VolumetricSoftMax]],
  function(value)
    return type(value) == "boolean"
  end
)
-- A count or a name, where there is nothing to set.
allow(
  [[CAddTable CDivTable CMaxTable CMinTable CMulTable CSubTable ConcatTable Container Contiguous
  DotProduct FlattenTable Identity OneHot ParallelTable Sequential]],
  function(value)
    return type(value) ~= "table"
  end
)
allow("SpatialUpSamplingNearest", rawequal) -- the factor again, for the other side
allow("Concat DepthConcat", rawequal) -- the dimension again, by analogy with JoinTable
allow("Add", function(value)
  return type(value) == "number" -- after a second size, which has made the bias a single number
end)
allow("SoftMarginCriterion", function(value)
  return value == 1 or value == true -- the margin and the averaging that it has
end)

---@param class table
---@param ... any what its constructor is given
return function(class, ...)
  local init, name = class.__init, class.__typename
  if not stock.functions[init] then
    return
  end
  local short, shape = match(name, "[^.]*$"), getinfo(init, "u")
  local count = COUNTS[name] or COUNTS[short] or not shape.isvararg and shape.nparams - 1
  local harmless = HARMLESS[short]
  for position = (count or select("#", ...)) + 1, select("#", ...) do
    local value = select(position, ...)
    if value ~= nil and not (harmless and harmless(value, (...))) then
      errors.raise(
        "%s takes %s, and would ignore argument %d, %s",
        name,
        count == 0 and "no arguments"
          or "at most " .. count .. (count == 1 and " argument" or " arguments"),
        position,
        (type(value) == "table" or type(value) == "userdata") and errors.describe(value)
          or tostring(value)
      )
    end
  end
end
