-- LuaJIT's `bit` library: operations on 32 bits that return signed numbers.

local error, select, tonumber, type = error, select, tonumber, type
local format, sub = string.format, string.sub
local floor, fmod, numberType, tointeger = math.floor, math.fmod, math.type, math.tointeger

local MASK = 0xffffffff

---@param value any
---@return integer bits the low 32, unsigned
local function unsigned(value)
  local number = tonumber(value)
  if numberType(number) == "float" then
    number = tointeger(floor(fmod(number --[[@as number]], 2.0 ^ 32) + 0.5))
  end
  if not number then
    error("bit: expected a finite number, got " .. (tonumber(value) or type(value)), 3)
  end
  return number & MASK
end

---@param bits integer
---@return integer
local function signed(bits)
  return ((bits & MASK) ~ 0x80000000) - 0x80000000
end

---@param combine fun(a: integer, b: integer): integer
---@return fun(first: number, ...: number): integer
local function folding(combine)
  return function(first, ...)
    local bits = unsigned(first)
    for i = 1, select("#", ...) do
      bits = combine(bits, unsigned((select(i, ...))))
    end
    return signed(bits)
  end
end

---@param shift fun(bits: integer, count: integer): integer
---@return fun(value: number, count: number): integer
local function shifting(shift)
  return function(value, count)
    return signed(shift(unsigned(value), unsigned(count) & 31))
  end
end

local bit = {}

bit.band = folding(function(a, b)
  return a & b
end)
bit.bor = folding(function(a, b)
  return a | b
end)
bit.bxor = folding(function(a, b)
  return a ~ b
end)
bit.lshift = shifting(function(bits, count)
  return bits << count
end)
bit.rshift = shifting(function(bits, count)
  return bits >> count
end)
bit.arshift = shifting(function(bits, count)
  return signed(bits) // (1 << count)
end)
bit.rol = shifting(function(bits, count)
  return bits << count | bits >> (32 - count)
end)
bit.ror = shifting(function(bits, count)
  return bits >> count | bits << (32 - count)
end)

---@param value number
---@return integer
function bit.tobit(value)
  return signed(unsigned(value))
end

---@param value number
---@return integer
function bit.bnot(value)
  return signed(~unsigned(value))
end

---@param value number
---@return integer swapped the four bytes in reverse order
function bit.bswap(value)
  local bits = unsigned(value)
  return signed(bits << 24 | (bits & 0xff00) << 8 | bits >> 8 & 0xff00 | bits >> 24)
end

---@param value number
---@param digits? integer 8 by default; a negative count gives capitals
---@return string
function bit.tohex(value, digits)
  digits = signed(unsigned(digits or 8))
  local text = format(digits < 0 and "%08X" or "%08x", unsigned(value))
  return digits == 0 and "" or sub(text, digits < 0 and digits or -digits)
end

return bit
