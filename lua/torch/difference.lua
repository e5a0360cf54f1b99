-- Deep comparison of numbers, tensors, storages and tables, for torch.Tester.

local torch = require("torch")

local ipairs, next, rawget, tostring, type = ipairs, next, rawget, tostring, type
local abs, concat, find, format = math.abs, table.concat, string.find, string.format

local M = {}

---@param a number
---@param b number
---@return number distance 0 between equal infinities, NaN when either is NaN
local function distance(a, b)
  if a == b then
    return 0
  elseif (a < 0) ~= (b < 0) then
    return abs(a + 0.0) + abs(b + 0.0) -- the difference of two integers could wrap
  end
  return abs(a - b)
end

---@param nested table
---@param flat number[]
---@return number[] flat
local function flatten(nested, flat)
  for _, item in ipairs(nested) do
    if type(item) == "table" then
      flatten(item, flat)
    else
      flat[#flat + 1] = item
    end
  end
  return flat
end

---@param value any
---@return boolean
function M.isTensor(value)
  return type(value) == "userdata" and find(torch.type(value), "Tensor$") ~= nil
end

---@param tensor any
---@return string sizes such as "2x3"
function M.shape(tensor)
  return tensor:dim() == 0 and "empty" or concat(tensor:size():totable(), "x")
end

---Compares two tensors or storages element by element, whatever their shapes.
---@param a any
---@param b any
---@param tolerance number
---@return string? difference nil when there is none
function M.elements(a, b, tolerance)
  if torch.type(a) ~= torch.type(b) then
    return format("the types differ: %s and %s", torch.type(a), torch.type(b))
  end
  if M.isTensor(a) and tolerance >= 0 and a:getDevice() == b:getDevice() and a:equal(b) then
    return nil -- without making lists of large tensors
  end
  local left, right = flatten(a:totable(), {}), flatten(b:totable(), {})
  if #left ~= #right then
    return format("the element counts differ: %d and %d", #left, #right)
  end
  local worst, where = 0, 0
  for i = 1, #left do
    local gap = distance(left[i], right[i])
    if gap ~= gap then
      return format("element %d is %s and %s", i, left[i], right[i])
    elseif gap > worst then
      worst, where = gap, i
    end
  end
  if worst > tolerance then
    return format("max diff=%g at element %d, tolerance=%g", worst, where, tolerance)
  end
  return nil
end

---@param a table
---@param b table
---@param tolerance number
---@param seen table<table, table<table, boolean>> pairs under comparison, which ends cycles
---@return string? difference
local function tables(a, b, tolerance, seen)
  seen[a] = seen[a] or {}
  if seen[a][b] then
    return nil
  end
  seen[a][b] = true
  for key, value in next, a do
    local difference = M.deep(value, rawget(b, key), tolerance, seen)
    if difference then
      return format("at [%s]: %s", tostring(key), difference)
    end
  end
  for key in next, b do
    if rawget(a, key) == nil then
      return format("at [%s]: only the second table has this key", tostring(key))
    end
  end
  return nil
end

---@param a any
---@param b any
---@param tolerance number
---@param seen? table
---@return string? difference the first one found; nil when the contents are the same
function M.deep(a, b, tolerance, seen)
  local kind = torch.type(a)
  if kind ~= torch.type(b) then
    return format("the types differ: %s and %s", kind, torch.type(b))
  elseif M.isTensor(a) and M.shape(a) ~= M.shape(b) then
    return format("the sizes differ: %s and %s", M.shape(a), M.shape(b))
  elseif M.isTensor(a) or (type(a) == "userdata" and find(kind, "Storage$")) then
    return M.elements(a, b, tolerance)
  elseif type(a) == "table" then
    return tables(a, b, tolerance, seen or {})
  elseif a == b or (kind == "number" and distance(a, b) <= tolerance) then
    return nil
  end
  local limit = kind == "number" and format(", tolerance=%g", tolerance) or ""
  return format("%s is not %s%s", tostring(a), tostring(b), limit)
end

return M
