-- What modules that span devices share: moving values, and running on a device that may not exist.

local copy = require("nn.internal.copy")
local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local flat = require("gtrun.base.flat")
local torch = require("torch")

local pairs, pcall, require, tostring, type = pairs, pcall, require, tostring, type
local isTensor, toInteger = torch.isTensor, math.tointeger

local placement = {}

---@param name? string of a tensor class
---@return boolean
function placement.isCuda(name)
  return name ~= nil and name:find("^torch%.Cuda") ~= nil
end

---@param device integer
---@return boolean
function placement.exists(device)
  local usable, count = pcall(core.cuda.count)
  return usable and device <= count
end

---@param device any
---@return integer device
function placement.checkNumber(device)
  local number = type(device) == "number" and toInteger(device) or 0
  if number < 1 then
    errors.raise("expected the number of a device, from 1, got %s", tostring(device))
  end
  return number
end

---@param device integer|false false runs `body` where it is
---@param body function
---@return any ...
function placement.on(device, body)
  if not device then
    return body()
  end
  return require("cutorch").withDevice(device, body)
end

---@param value any a tensor or a table of such values
---@return integer? device of the first Cuda tensor that holds anything
function placement.deviceOf(value)
  if isTensor(value) then
    return placement.isCuda(value:type()) and value:dim() > 0 and value:getDevice() or nil
  end
  for _, part in pairs(type(value) == "table" and value or {}) do
    local device = placement.deviceOf(part)
    if device then
      return device
    end
  end
end

---@param buffer any to reuse
---@param class string
---@param size torch.Storage
---@param device integer
---@return torch.Tensor buffer of that class and size, on that device
function placement.buffer(buffer, class, size, device)
  if torch.type(buffer) == class and placement.deviceOf(buffer) == device then
    return buffer:resize(size)
  end
  return placement.on(device, function()
    return torch.getmetatable(class).new(size)
  end)
end

---Builds a value nested as `source` is, from what `leaf` gives for each tensor.
---@param buffers table what earlier calls made, by key; the caller keeps it
---@param source any
---@param leaf fun(buffer: any, tensor: torch.Tensor, guide: any): torch.Tensor, torch.Tensor?
---@param guide? any nested in the same way, or one value for all tensors
---@return any result
function placement.map(buffers, source, leaf, guide)
  if isTensor(source) then
    local result, buffer = leaf(buffers.tensor, source, guide)
    buffers.tensor = buffer or buffers.tensor
    return result
  elseif torch.type(source) ~= "table" then
    return source
  end
  local result = {}
  buffers.parts = buffers.parts or {}
  for key, part in pairs(source) do
    buffers.parts[key] = buffers.parts[key] or {}
    local inner = guide
    if torch.type(guide) == "table" then
      inner = guide[key]
    end
    result[key] = placement.map(buffers.parts[key], part, leaf, inner)
  end
  return result
end

---@param buffer any
---@param tensor torch.Tensor
---@param guide any a device, or a value that is on one
---@return torch.Tensor result
---@return torch.Tensor? buffer
local function moveTensor(buffer, tensor, guide)
  local from, to =
    placement.deviceOf(tensor), type(guide) == "number" and guide or placement.deviceOf(guide)
  if not (from and to) or from == to then
    return tensor
  end
  buffer = placement.buffer(buffer, tensor:type(), tensor:size(), to):copy(tensor)
  return buffer, buffer
end

---Copies those Cuda tensors of a value that are not where they are wanted.
---@param buffers table
---@param source any
---@param where any a device, or a value whose tensors are each on the wanted one
---@return any
function placement.move(buffers, source, where)
  return placement.map(buffers, source, moveTensor, where)
end

---Moves a module whose parameters are on another device. Its tensors stay the same objects.
---@param module nn.Module
---@param device integer
function placement.settle(module, device)
  local current = placement.deviceOf(require("nn.internal.freezing").everyParameter(module))
  if not current or current == device then
    return
  end
  local copies = {}
  module:clearState() -- a layer's output may be its caller's tensor
  placement.on(device, function()
    return copy.deep(module, copies)
  end)
  for original, moved in pairs(copies) do
    if isTensor(original) then
      original:set(moved)
    end
  end
  flat.doubtAll()
end

return placement
