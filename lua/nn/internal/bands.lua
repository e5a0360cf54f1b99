-- The tables that tell the resampling kernels their windows (kernels/resample.h).

local grid = require("nn.internal.grid")
local precision = require("gtrun.base.precision")
local torch = require("torch")

local classOf, ipairs = debug.getmetatable, ipairs

local AXES = 3

local bands = {}

---For output i, the first input and how many follow from there, and their weights unless that is
---an average. Both count from 0, and the bands move only forwards.
---@alias nn.BandOf fun(i: integer): integer, integer, number[]?

---@class nn.Bands where the outputs along one dimension come from
---@field key string is the same only for the same bands
---@field side integer of the input
---@field count integer of outputs
---@field of nn.BandOf

---@class nn.Windows the tables for all three axes, beside a tensor
---@field bands torch.Tensor
---@field weights torch.Tensor
---@field sides integer[] three that are read, and three that are written

---@param rule string with all else that `of` depends on
---@param side integer
---@param count integer
---@param of nn.BandOf
---@return nn.Bands
function bands.axis(rule, side, count, of)
  return { key = ("%s %d %d;"):format(rule, side, count), side = side, count = count, of = of }
end

local SINGLE = bands.axis("single", 1, 1, function()
  return 0, 1
end)

---@param axis nn.Bands
---@param backward boolean whether to list for each input the outputs that draw on it
---@return { first: integer?, [integer]: number }[] list of the bands' weights
local function listBands(axis, backward)
  local list = {}
  for i = 1, backward and axis.side or axis.count do
    list[i] = {}
  end
  for output = 0, axis.count - 1 do
    local first, length, weights = axis.of(output)
    for input = first, first + length - 1 do
      local band, place = list[(backward and input or output) + 1], backward and output or input
      band.first = band.first or place
      for gap = #band + 1, place - band.first do
        band[gap] = 0
      end
      band[#band + 1] = weights and weights[input - first + 1] or 1 / length
    end
  end
  return list
end

---@param backward boolean
---@param axes nn.Bands[]
---@param like torch.Tensor
---@return nn.Windows
local function makeWindows(backward, axes, like)
  local rows, weights, sides = {}, {}, {}
  for i = 1, AXES do
    local axis = axes[i - AXES + #axes] or SINGLE
    sides[backward and AXES + i or i], sides[backward and i or AXES + i] = axis.side, axis.count
    for _, band in ipairs(listBands(axis, backward)) do
      rows[#rows + 1] = { band.first or 0, #band, #weights }
      table.move(band, 1, #band, #weights + 1, weights)
    end
  end
  return {
    bands = grid.upload(torch.IntTensor(rows), like, grid.classBeside(like, "Int")),
    weights = grid.upload(torch.DoubleTensor(weights), like, precision.wide[classOf(like)]),
    sides = sides,
  }
end

---@param axes nn.Bands[]
---@return string key the same only for the same axes
function bands.key(axes)
  local key = ""
  for _, axis in ipairs(axes) do
    key = key .. axis.key
  end
  return key
end

---The tables for a layer's pass, which it keeps for as long as they fit.
---@param layer table
---@param pass "forward"|"backward"
---@param axes nn.Bands[] up to three
---@param like torch.Tensor
---@return nn.Windows
function bands.bring(layer, pass, axes, like)
  return grid.tables(layer, pass, bands.key(axes), like, function()
    return makeWindows(pass == "backward", axes, like)
  end)
end

---@param input torch.Tensor
---@param axes nn.Bands[]
---@param dim? integer of the first axis, unless they are the last dimensions
---@return integer[] size
function bands.outputSize(input, axes, dim)
  local size = grid.size(input)
  for i, axis in ipairs(axes) do
    if axis.count ~= axis.side then
      size[(dim or #size - #axes + 1) + i - 1] = axis.count
    end
  end
  return size
end

---@param windows nn.Windows
---@param input torch.Tensor
---@param dim integer of the first axis
---@return integer ... the kernels' last arguments
function bands.sides(windows, input, dim)
  return dim > 1 and input:size(dim - 1) or 1, table.unpack(windows.sides)
end

return bands
