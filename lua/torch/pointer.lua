-- What `tensor:data()` gives in place of a LuaJIT pointer: it counts from 0 and moves with + and -,
-- and every access is checked against the storage.

local errors = require("gtrun.base.errors")

local getmetatable, rawget, setmetatable, tonumber, tostring, type =
  getmetatable, rawget, setmetatable, tonumber, tostring, type
local floor = math.floor

---@class torch.Pointer
---@field [integer] number
---@operator add(integer): torch.Pointer
---@operator sub(integer): torch.Pointer
local Pointer = { __name = "torch.Pointer" }

-- Keys that no index can collide with.
local STORAGE, POSITION = {}, {}

---@param storage torch.Storage
---@param position integer from 1
---@return torch.Pointer
local function new(storage, position)
  return setmetatable({ [STORAGE] = storage, [POSITION] = position }, Pointer)
end

---@param value any
---@return integer
local function offset(value)
  local number = tonumber(value)
  if not (number and number > -2 ^ 60 and number < 2 ^ 60) then
    errors.raise("data: expected a number of elements, got %s", tostring(value))
  end
  return floor(number --[[@as number]])
end

---@param pointer table
---@param index any
---@return integer position in the storage
local function place(pointer, index)
  local first, size = pointer[POSITION], #pointer[STORAGE]
  local position = first + offset(index)
  if position < 1 or position > size then
    errors.raise(
      "data: index %s is outside the storage, which reaches from %d to %d",
      tostring(index),
      1 - first,
      size - first
    )
  end
  return position
end

---@param pointer table
---@param index integer
---@return number
function Pointer.__index(pointer, index)
  return pointer[STORAGE][place(pointer, index)]
end

---@param pointer table
---@param index integer
---@param value number
function Pointer.__newindex(pointer, index, value)
  pointer[STORAGE][place(pointer, index)] = value
end

---@param a any
---@param b any
---@return torch.Pointer
function Pointer.__add(a, b)
  if type(a) == "number" then
    a, b = b, a
  end
  return new(a[STORAGE], a[POSITION] + offset(b))
end

---@param a any
---@param b any
---@return integer elements from b to a
local function distance(a, b)
  if getmetatable(a) ~= Pointer or getmetatable(b) ~= Pointer or a[STORAGE] ~= b[STORAGE] then
    errors.raise("data: expected two pointers into one storage")
  end
  return a[POSITION] - b[POSITION]
end

---@param pointer any
---@param count integer|torch.Pointer
---@return torch.Pointer|integer
function Pointer.__sub(pointer, count)
  if getmetatable(pointer) ~= Pointer then
    errors.raise("data: a pointer cannot be subtracted from %s", errors.describe(pointer))
  end
  return getmetatable(count) == Pointer and distance(pointer, count) or pointer + -offset(count)
end

---@param a any
---@param b any
---@return boolean
function Pointer.__eq(a, b)
  return rawget(a, STORAGE) == rawget(b, STORAGE) and a[POSITION] == b[POSITION]
end

---@param a any
---@param b any
---@return boolean
function Pointer.__lt(a, b)
  return distance(a, b) < 0
end

---@param a any
---@param b any
---@return boolean
function Pointer.__le(a, b)
  return distance(a, b) <= 0
end

---@param value any
---@return any storage nil unless the value is a pointer
---@return integer? position
local function target(value)
  if getmetatable(value) == Pointer then
    return value[STORAGE], value[POSITION]
  end
end

return { new = new, target = target }
