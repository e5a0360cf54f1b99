-- Shapes, views and scratch tensors for the layers over sequences, images and volumes that are
-- composed of other ops.

local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local precision = require("gtrun.base.precision")
local torch = require("torch")

local classOf, ipairs, max, min = debug.getmetatable, ipairs, math.max, math.min

local grid = {}

---The same as `tensor:size():totable()`, in a fraction of the time.
---@param tensor torch.Tensor
---@return integer[] size
function grid.size(tensor)
  local size = {}
  for dim = 1, tensor:dim() do
    size[dim] = tensor:size(dim)
  end
  return size
end

---Checks an input against the layer's type.
---@param layer nn.Module
---@param input any
---@param dims integer of one sample; a batch has one more
---@return integer[] size
function grid.measure(layer, input, dims)
  if not (torch.isTensor(input) and (input:dim() == dims or input:dim() == dims + 1)) then
    local got = errors.describe(input)
    errors.raise("expected a %d-D sample or a %d-D batch, got %s", dims, dims + 1, got)
  elseif classOf(input) ~= classOf(layer.output) then
    errors.raise("expected a %s, got %s", torch.type(layer.output), errors.describe(input))
  end
  return grid.size(input)
end

---@param gradOutput any
---@param like torch.Tensor of the right class
---@param size integer[]
function grid.checkGradient(gradOutput, like, size)
  if not (classOf(gradOutput) == classOf(like) and gradOutput:isSize(torch.LongStorage(size))) then
    local shape, got = table.concat(size, "x"), errors.describe(gradOutput)
    errors.raise("expected a %s %s as gradOutput, got %s", shape, torch.type(like), got)
  end
end

---@param like torch.Tensor
---@param kind string such as "Long"
---@return table class of that element type, on the host or on Cuda as `like` is
function grid.classBeside(like, kind)
  return torch.getmetatable((like:type():match("^torch%.Cuda") or "torch.") .. kind .. "Tensor")
end

---@param result torch.Tensor
---@param like torch.Tensor an empty result goes to its device
---@param size integer[]
---@return torch.Tensor result
function grid.resize(result, like, size)
  -- Even to the same size, which restores memory that was taken back.
  return kernels.resize_beside(result, like, table.unpack(size))
end

---@param result torch.Tensor
---@param source torch.Tensor
---@param size? integer[] the source's by default
---@return torch.Tensor result a copy of the source
function grid.store(result, source, size)
  return grid.resize(result, source, size or grid.size(source)):copy(source)
end

---A tensor that the layer keeps between calls.
---@param layer table
---@param name string|integer
---@param like torch.Tensor
---@param size? integer[] otherwise it is left for an op to resize
---@param class? table that of `like` by default
---@return torch.Tensor
function grid.scratch(layer, name, like, size, class)
  layer.scratch, class = layer.scratch or {}, class or classOf(like)
  if classOf(layer.scratch[name]) ~= class then
    layer.scratch[name] = class.new()
  end
  return size and grid.resize(layer.scratch[name], like, size) or layer.scratch[name]
end

---@param layer table
---@param name string
---@return torch.Tensor scratch that forward left
function grid.kept(layer, name)
  local tensor = layer.scratch and layer.scratch[name]
  if not tensor then
    errors.raise("backward was called before forward")
  end
  return tensor
end

---@param layer table
---@param name string of the scratch to use if it takes a copy
---@param tensor torch.Tensor
---@param class? table
---@return torch.Tensor contiguous
function grid.dense(layer, name, tensor, class)
  class = class or classOf(tensor)
  if classOf(tensor) == class and tensor:isContiguous() then
    return tensor
  end
  return grid.store(grid.scratch(layer, name, tensor, nil, class), tensor)
end

---Like grid.dense, and float in place of 16 bits, where squares overflow and sums lose digits.
---@param layer table
---@param name string
---@param tensor torch.Tensor
---@return torch.Tensor
function grid.wide(layer, name, tensor)
  return grid.dense(layer, name, tensor, precision.wide[classOf(tensor)])
end

---@param layer table
---@param name string
---@param source torch.Tensor on any device
---@param like torch.Tensor
---@param class? table
---@return torch.Tensor copy beside `like`
function grid.bring(layer, name, source, like, class)
  return grid.scratch(layer, name, like, grid.size(source), class):copy(source)
end

---Tables on a device that depend only on a layer's settings and shapes. They are made again only
---when the key, the class or the device changes, as an upload cuts the queue short.
---@generic T
---@param layer table
---@param name string
---@param key string says all that `make` depends on
---@param like torch.Tensor
---@param make fun(): T
---@return T tables to be read only
function grid.tables(layer, name, key, like, make)
  layer.scratch, key = layer.scratch or {}, like:type() .. like:getDevice() .. ":" .. key
  local kept = layer.scratch[name]
  if not (kept and kept.key == key) then
    kept = { key = key, tables = make() }
    layer.scratch[name] = kept
  end
  return kept.tables
end

---@param source torch.Tensor on the host
---@param like torch.Tensor
---@param class table
---@return torch.Tensor copy a new one, beside `like`
function grid.upload(source, like, class)
  return grid.resize(class.new(), like, grid.size(source)):copy(source)
end

---Makes `type` and `clearState` drop a class's scratch, and Torch7's in a loaded model.
---@param class table
---@param parent table
---@param ... string more fields to drop
function grid.keepsScratch(class, parent, ...)
  local fields = { "scratch", "finput", "fgradInput", "indices", "_input", "_gradOutput", ... }
  local function drop(layer)
    for _, field in ipairs(fields) do
      layer[field] = nil
    end
    return layer
  end
  function class:type(name, cache)
    return parent.type(name and drop(self) or self, name, cache)
  end
  function class:clearState()
    return parent.clearState(drop(self))
  end
end

---@class nn.Axis a sliding window along one dimension
---@field kernel integer
---@field stride integer
---@field pad integer
---@field dilation integer

---@param layer nn.Module
---@param letter string "T", "H" or "W"
---@return nn.Axis
function grid.axis(layer, letter)
  return {
    kernel = layer["k" .. letter],
    stride = layer["d" .. letter],
    pad = layer["pad" .. letter] or 0,
    dilation = layer["dilation" .. letter] or 1,
  }
end

---@param axis nn.Axis
---@param side integer
---@return integer count of the windows that fit
function grid.windows(axis, side)
  local span = axis.dilation * (axis.kernel - 1) + 1
  if side + 2 * axis.pad < span then
    errors.raise(
      "a side of %d with padding %d is too small for a window of %d",
      side,
      axis.pad,
      span
    )
  end
  return (side + 2 * axis.pad - span) // axis.stride + 1
end

---Calls `visit` for each place in the window, with the slices of the tensor that it meets as the
---window slides, and the number of the first window in which it is not on padding.
---@param tensor torch.Tensor
---@param dim integer
---@param axis nn.Axis
---@param count integer of windows
---@param visit fun(tap: integer, slices: torch.Tensor, first: integer)
function grid.eachTap(tensor, dim, axis, count, visit)
  local stride = axis.stride
  for tap = 1, axis.kernel do
    local offset = (tap - 1) * axis.dilation - axis.pad
    local first = max(0, -(offset // stride))
    local last = min(count - 1, (tensor:size(dim) - 1 - offset) // stride)
    if first <= last then
      local span = tensor:narrow(dim, first * stride + offset + 1, (last - first) * stride + 1)
      visit(tap, span:unfold(dim, 1, stride):select(tensor:dim() + 1, 1), first + 1)
    end
  end
end

---Gives a layer zeroed gradients, and parameters that its `reset` draws.
---@param layer nn.Module
---@param weightSize integer[]
---@param biasSize integer[]
function grid.addParameters(layer, weightSize, biasSize)
  layer.gradWeight = torch.zeros(torch.LongStorage(weightSize))
  layer.gradBias = torch.zeros(torch.LongStorage(biasSize))
  layer.weight, layer.bias = layer.gradWeight:clone(), layer.gradBias:clone()
  layer:reset()
end

---Draws the weight and then the bias, uniformly.
---@param layer nn.Module
---@param deviation number?
---@param fanIn integer sets the bound if there is no deviation
function grid.draw(layer, deviation, fanIn)
  local bound = deviation and deviation * 3 ^ 0.5 or fanIn ^ -0.5
  layer.weight:uniform(-bound, bound)
  if layer.bias then
    layer.bias:uniform(-bound, bound)
  end
end

return grid
