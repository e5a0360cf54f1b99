-- Checks of the arguments that layers use before any op has seen them.

local errors = require("gt.errors")

local isTensor = require("torch").isTensor
local floor, tonumber, tostring, type = math.floor, tonumber, tostring, type

local check = {}

---@param what string
---@param value any
---@param least? integer 1 by default
---@return integer value truncated
function check.size(what, value, least)
  local number = tonumber(value)
  if not (number and number >= (least or 1) and number < 2 ^ 62) then
    errors.raise("expected %s to be %d or more, got %s", what, least or 1, tostring(value))
  end
  return floor(number --[[@as number]])
end

---@param what string
---@param value any
---@return boolean? value
function check.flag(what, value)
  if value ~= nil and type(value) ~= "boolean" then
    errors.raise("expected %s to be true or false, got %s", what, errors.describe(value))
  end
  return value
end

---@param what string
---@param value any
function check.tensor(what, value)
  if not isTensor(value) then
    errors.raise("expected a tensor as %s, got %s", what, errors.describe(value))
  end
end

---@param what string
---@param value any
function check.list(what, value)
  if type(value) ~= "table" or value[1] == nil then
    local got = type(value) == "table" and "an empty table" or errors.describe(value)
    errors.raise("expected a table of tensors as %s, got %s", what, got)
  end
end

return check
