-- Lua 5.2's `bit32` library: operations on 32 bits that return unsigned numbers.

local bit = require("gtrun.luajit.bit")

local error = error

local MASK = 0xffffffff

local bit32 = {}

---@param ... number
---@return integer
function bit32.band(...)
  return bit.band(-1, ...) & MASK
end

---@param ... number
---@return integer
function bit32.bor(...)
  return bit.bor(0, ...) & MASK
end

---@param ... number
---@return integer
function bit32.bxor(...)
  return bit.bxor(0, ...) & MASK
end

---@param ... number
---@return boolean
function bit32.btest(...)
  return bit.band(-1, ...) ~= 0
end

---@param value number
---@return integer
function bit32.bnot(value)
  return bit.bnot(value) & MASK
end

---@param value number
---@param count number negative for the other direction, here and below
---@return integer
function bit32.lshift(value, count)
  return (bit32.bor(value) << bit.tobit(count)) & MASK
end

---@param value number
---@param count number
---@return integer
function bit32.rshift(value, count)
  return bit32.lshift(value, -count)
end

---@param value number
---@param count number
---@return integer
function bit32.arshift(value, count)
  return count < 0 and bit32.lshift(value, -count)
    or bit.arshift(value, math.min(count, 31)) & MASK
end

---@param value number
---@param count number
---@return integer
function bit32.lrotate(value, count)
  return bit.rol(value, count) & MASK
end

---@param value number
---@param count number
---@return integer
function bit32.rrotate(value, count)
  return bit.ror(value, count) & MASK
end

---@param first integer
---@param width? integer
---@return integer mask of that many low bits
local function fieldMask(first, width)
  width = width or 1
  if first < 0 or width < 1 or first + width > 32 then
    error(("bit32: %s bits from bit %s do not lie within 32"):format(width, first), 3)
  end
  return (1 << width) - 1
end

---@param value number
---@param first integer counting from 0
---@param width? integer 1 by default
---@return integer
function bit32.extract(value, first, width)
  return fieldMask(first, width) & bit32.bor(value) >> first
end

---@param value number
---@param field number
---@param first integer
---@param width? integer
---@return integer
function bit32.replace(value, field, first, width)
  local mask = fieldMask(first, width)
  return bit32.bor(value) & ~(mask << first) | (bit32.bor(field) & mask) << first
end

return bit32
