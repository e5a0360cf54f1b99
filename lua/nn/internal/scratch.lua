-- The working tensors of a layer or criterion. They live in its field `_scratch`, which clearState
-- drops, and each is made again if it has the wrong class.

local check = require("nn.internal.check")
local classBeside = require("nn.internal.grid").classBeside
local precision = require("gtrun.base.precision")
local torch = require("torch")

local pairs, pin, type = pairs, require("gtrun.core").pin, type

local scratch = {}

local classOf = debug.getmetatable

---@param owner table
---@param key string
---@param class any
---@return torch.Tensor
local function find(owner, key, class)
  local buffers = owner._scratch or {}
  owner._scratch = buffers
  if classOf(buffers[key]) ~= class then
    buffers[key] = class.new()
  end
  return buffers[key]
end

---@param owner table
---@param key string
---@param like torch.Tensor
---@return torch.Tensor buffer of the same class
function scratch.like(owner, key, like)
  return find(owner, key, classOf(like))
end

---@param owner table
---@param key string
---@param like torch.Tensor
---@return torch.Tensor buffer of the same class or, for a 16-bit one, of floats
function scratch.wide(owner, key, like)
  return find(owner, key, precision.wide[classOf(like)])
end

---@param owner table
---@param key string
---@param like torch.Tensor
---@return torch.Tensor buffer for indices into `like`
function scratch.longs(owner, key, like)
  return find(owner, key, classBeside(like, "Long"))
end

---@param owner table
---@param key string
---@param like torch.Tensor
---@return torch.Tensor buffer for a mask of `like`
function scratch.mask(owner, key, like)
  return find(owner, key, classBeside(like, "Byte"))
end

---@param owner table
---@param key string
---@param source torch.Tensor
---@return torch.Tensor copy with at least the precision of floats
function scratch.widen(owner, key, source)
  return scratch.wide(owner, key, source):resizeAs(source):copy(source)
end

---Views of a tensor, which are made again only once it lies elsewhere or has another shape. Making
---a view costs as much as queueing an op, which counts when each call is as small as a token's.
---@generic T
---@param owner table
---@param key string
---@param tensor torch.Tensor
---@param make fun(tensor: torch.Tensor, owner: table): T
---@return T views
function scratch.views(owner, key, tensor, make)
  local buffers = owner._scratch or {}
  owner._scratch = buffers
  local kept = buffers[key]
  if not (kept and tensor:isSetTo(kept.of)) then
    kept = { views = make(tensor, owner), of = tensor.new():set(tensor) }
    buffers[key] = kept
  end
  return kept.views
end

---Resizes a tensor. One that has no memory yet gets it on the device of `beside`.
---@param tensor torch.Tensor
---@param sizes integer[]
---@param beside torch.Tensor
---@return torch.Tensor tensor
function scratch.resize(tensor, sizes, beside)
  if tensor:dim() == 0 and beside:dim() > 0 then
    tensor:resizeAs(beside.new():set(beside:storage(), beside:storageOffset(), 1))
  end
  return tensor:resize(torch.LongStorage(sizes))
end

---`mm` into a result of any size.
---@param result torch.Tensor
---@param a torch.Tensor
---@param b torch.Tensor
---@return torch.Tensor result
function scratch.product(result, a, b)
  return scratch.resize(result, { a:size(1), b:size(2) }, a):mm(a, b)
end

---Joins tensors along a dimension. As in Torch7, which copied each part, they may have any class.
---@param result torch.Tensor
---@param parts torch.Tensor[]
---@param dim integer
---@return torch.Tensor result
function scratch.join(result, parts, dim)
  local alike = parts
  for i = 1, #parts do
    if classOf(parts[i]) ~= classOf(result) and torch.isTensor(parts[i]) then
      alike = alike == parts and table.move(parts, 1, #parts, 1, {}) or alike
      alike[i] = parts[i]:typeAs(result)
    end
  end
  return result:cat(alike, dim)
end

---The gradient of an input that has none. It is written only when its size changes, so the
---containers must not take its memory back, as they may with whatever a backward writes.
---@param zeros torch.Tensor
---@param input torch.Tensor
---@return torch.Tensor zeros
function scratch.zeros(zeros, input)
  return zeros:isSameSizeAs(input) and zeros or pin(zeros:resizeAs(input):zero())
end

---Drops the entries that an earlier call with more inputs left.
---@generic T: table
---@param list T
---@param count integer
---@return T list
function scratch.trim(list, count)
  for i = #list, count + 1, -1 do
    list[i] = nil
  end
  return list
end

---Makes a list hold one tensor for each of `like`, keeping those that it has.
---@param list any
---@param like torch.Tensor[]
---@return torch.Tensor[] list
function scratch.list(list, like)
  list = type(list) == "table" and list or {}
  for i = 1, #like do
    check.tensor("each input", like[i])
    list[i] = classOf(list[i]) == classOf(like[i]) and list[i] or like[i].new()
  end
  return scratch.trim(list, #like)
end

---The gradient of an input of nested tables, which is zero but for the given entries.
---@param previous any is reused where it fits
---@param input any
---@param given? any
---@return any
function scratch.gradients(previous, input, given)
  if torch.isTensor(input) then
    local result = (classOf(previous) == classOf(input) and previous or input.new()):resizeAs(input)
    return given and result:copy(given) or result:zero()
  elseif type(input) ~= "table" then
    return 0
  end
  local result = {}
  for key, part in pairs(input) do
    result[key] =
      scratch.gradients(type(previous) == "table" and previous[key], part, given and given[key])
  end
  return result
end

return scratch
