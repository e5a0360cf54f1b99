-- Seeded random models: every container, nested, around layers that fuse and layers that do not.
-- Each maps a batch of 8-channel images to another of the same size.

local gt = require("gt")
require("cudnn")
require("nngraph")

local models = { CHANNELS = 8, SIDE = 4 }

local C, SIDE = models.CHANNELS, models.SIDE

local function chain(...)
  local model = nn.Sequential()
  for _, layer in ipairs({ ... }) do
    model:add(layer)
  end
  return model
end

local function conv(inputs, side, groups)
  return cudnn.SpatialConvolution(inputs, C, side, side, 1, 1, side // 2, side // 2, groups)
end

-- Runs layers on rows of C numbers.
local function onRows(...)
  return chain(nn.View(-1, C), chain(...), nn.View(-1, C, SIDE, SIDE))
end

local function handmadeNorm()
  local x = nn.Identity()()
  local centred = { x, x - nn.Mean(2) - nn.Replicate(C, 2) } - nn.CSubTable()
  local scale = centred - nn.Square() - nn.Mean(2) - nn.AddConstant(0.5) - nn.Power(-0.5)
  local y = { centred, scale - nn.Replicate(C, 2) } - nn.CMulTable() - nn.CMul(1, C) - nn.CAdd(1, C)
  return nn.gModule({ x }, { y })
end

-- A script's layer that keeps the gradient that it was given, as a hook does.
local function keeper()
  local layer = nn.Identity()
  function layer:updateGradInput(_, gradOutput)
    self.gradInput = gradOutput
    return gradOutput
  end
  return layer
end

-- `draw(low, high)` gives a whole number.
function models.make(draw, depth)
  local function either()
    return draw(1, 2) == 1
  end
  local function inner()
    return models.make(draw, depth - 1)
  end
  local function activation()
    return ({ nn.ReLU, nn.ReLU6, nn.Tanh })[draw(1, 3)](either())
  end
  local makers = {
    function()
      return chain(conv(C, either() and 1 or 3), nn.SpatialBatchNormalization(C), activation())
    end,
    function()
      return chain(nn.SpatialBatchNormalization(C), activation(), conv(C, 3, C):noBias())
    end,
    function()
      return chain(
        nn.SpatialBatchNormalization(C),
        activation(),
        nn.SpatialAveragePooling(3, 3, 1, 1, 1, 1)
      )
    end,
    function()
      return chain(conv(C, 3), nn.ReLU(either()))
    end,
    function() -- a bottleneck: each 1x1 convolution's result is the larger one in one direction
      local wide = chain(nn.SpatialBatchNormalization(4 * C), activation(), conv(4 * C, 1))
      return chain(
        nn.SpatialConvolution(C, 4 * C, 1, 1),
        either() and activation() or chain(),
        wide
      )
    end,
    function() -- a residual block, whose passes all lead into 1x1 convolutions
      local branch = chain(conv(C, 1):noBias(), nn.SpatialBatchNormalization(C))
      local shortcut = either() and nn.Identity() or conv(C, 1)
      local sum = chain(nn.ConcatTable():add(branch):add(shortcut), nn.CAddTable())
      return chain(sum, nn.ReLU(either()), conv(C, 1), nn.SpatialBatchNormalization(C))
    end,
    function() -- a first layer of three channels
      local first = conv(3, either() and 1 or 3)
      return chain(
        nn.Narrow(2, 1, 3),
        nn.Contiguous(),
        either() and first or first:noBias(),
        either() and nn.SpatialBatchNormalization(C) or chain(),
        activation()
      )
    end,
    function()
      return chain(nn.Sigmoid(), nn.MulConstant(2), nn.AddConstant(-1))
    end,
    function()
      return onRows(
        nn.Linear(C, C),
        either() and gt.nn.GELU("tanh") or nn.ReLU(either()),
        nn.Linear(C, C)
      )
    end,
    function()
      return onRows(handmadeNorm())
    end,
    function()
      return chain(
        nn.View(-1, SIDE * SIDE, C),
        gt.nn.TransformerBlock(C, 2),
        nn.View(-1, C, SIDE, SIDE)
      )
    end,
    function()
      return chain(nn.Dropout(0.25), keeper())
    end,
  }
  local containers = {
    function()
      local branches =
        nn.ConcatTable():add(chain(inner(), nn.Tanh())):add(either() and nn.Identity() or inner())
      return chain(branches, nn.CAddTable(), nn.ReLU(either()), either() and conv(C, 1) or chain())
    end,
    function()
      return chain(nn.Concat(2):add(inner()):add(inner()), conv(2 * C, 1))
    end,
    function()
      local pair = nn.ConcatTable():add(nn.Identity()):add(nn.Tanh())
      return chain(pair, nn.ParallelTable():add(inner()):add(inner()), nn.CMulTable(), nn.Tanh())
    end,
    function()
      local x = nn.Identity()()
      local a = x - inner()
      local b = a - inner()
      local joined = { a, b } - nn.JoinTable(2) - activation() - conv(2 * C, 1)
      return nn.gModule({ x }, { { joined, b, x } - nn.CAddTable() - nn.Tanh() })
    end,
    function()
      return chain(nn.View(-1, 1, C, SIDE, SIDE), nn.Bottle(inner(), 4), nn.View(-1, C, SIDE, SIDE))
    end,
  }
  local model = nn.Sequential()
  for _ = 1, draw(1, 2) do
    local from = depth > 0 and draw(1, 3) > 1 and containers or makers
    model:add(from[draw(1, #from)]())
  end
  return model
end

return models
