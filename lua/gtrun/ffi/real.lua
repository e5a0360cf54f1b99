-- cffi-lua's functions, taking what LuaJIT's took.

local cdata = require("gtrun.ffi.cdata")
local cffi = require("cffi")
require("gtrun.ffi.tensors") -- declarations use TH's types

local getmetatable, gsub, find, tonumber, type =
  getmetatable, string.gsub, string.find, tonumber, type
local plain, whole = cdata.plain, cdata.whole

local ffi = {}
for name, value in pairs(cffi) do
  ffi[name] = value
end

---@type table<string, boolean> they change a layout, or a way of calling
local BINDING_ATTRIBUTES = {}
for name in
  ([[
    aligned cdecl fastcall gcc_struct mode ms_abi ms_struct packed regparm scalar_storage_order
    sseregparm stdcall sysv_abi thiscall transparent_union vector_size
  ]]):gmatch("%S+")
do
  BINDING_ATTRIBUTES[name] = true
end

---@param attributes string in their two pairs of brackets
---@return string? nothing if cffi need not see them
local function dropIfHarmless(attributes)
  for name in gsub(attributes:sub(3, -3), "%b()", ""):gmatch("[%w_]+") do
    if BINDING_ATTRIBUTES[name:match("^_*(.-)_*$")] then
      return nil
    end
  end
  return ""
end

---@param text string
---@return string blank with as many lines, so that cffi's messages name the right one
local function lineEnds(text)
  return (gsub(text, "[^\n]+", " "))
end

---@param text string C
---@return string text without comments, in which an inline function is only declared
local function withoutBodies(text)
  local pieces, from = {}, 1
  local first = find(text, "/[/*]")
  while first do
    local _, last = find(text, find(text, "^/%*", first) and "%*/" or "\n", first + 2)
    last = last or #text
    pieces[#pieces + 1] = text:sub(from, first - 1) .. lineEnds(text:sub(first, last))
    from = last + 1
    first = find(text, "/[/*]", from)
  end
  text = table.concat(pieces) .. text:sub(from)
  text = gsub(gsub(text, "%f[%w_]__inline_?_?%f[^%w_]", "inline"), "static(%s+inline%s)", "%1")
  text = gsub(text, "%f[%w_]inline(%s[^;{}]*%)%s*)(%b{})", function(head, body)
    return head .. ";" .. lineEnds(body)
  end)
  return (gsub(text, "%f[%w_]inline%f[^%w_]", ""))
end

---Declares C's types and functions. Rewrites what LuaJIT's parser takes and cffi's does not.
---@param declarations string
---@param ... any for each `$`
function ffi.cdef(declarations, ...)
  local text = withoutBodies(declarations)
  text = gsub(text, "static%s+const%s[%w_%s]-([%w_]+%s*=[^;]*);", "enum { %1 };")
  text = gsub(text, "%f[%w_]_?_?restrict_?_?%f[^%w_]", "")
  text = gsub(text, "(typedef%s[%w_%s*]-)%(%s*([%a_][%w_]*)%s*%)%s*%(", "%1 %2(")
  text = gsub(text, "__attribute__%s*(%b())", dropIfHarmless)
  text = gsub(text, "%f[^\n\0][ \t]*#[^\n]*", function(directive)
    return not find(directive, "pragma%s+pack") and ""
  end)
  return cffi.cdef(text, ...)
end

---@param library string a file, or a name such as "lmdb"
---@param global? boolean
---@return userdata namespace
function ffi.load(library, global)
  local isTorch = find((gsub(gsub(library, "^lib", ""), "%.so[.%d]*$", "")), "^THC?$")
  return isTorch and cffi.C or cffi.load(library, global or false)
end

---@param declaration string|userdata
---@param first? any the length, for "[?]"
---@param ... any
---@return userdata
function ffi.new(declaration, first, ...)
  if first == nil and select("#", ...) == 0 then
    return cffi.new(declaration)
  end
  if type(declaration) ~= "string" or not find(declaration, "?", 1, true) then
    return cffi.new(declaration, first, ...)
  elseif select("#", ...) == 1 and type(...) ~= "table" then
    -- One value fills an array, which cffi does only for one of a fixed length.
    return cffi.new(gsub(declaration, "%?", ("%d"):format(whole(first))), ...)
  end
  return cffi.new(declaration, whole(first), ...)
end

---@param declaration string|userdata
---@param value any
---@return any converted nil for NULL, and a plain number for a C number
function ffi.cast(declaration, value)
  if type(declaration) == "string" and find(declaration, "&%s*$") then
    return cffi.cast((gsub(declaration, "&%s*$", "*")), value)[0]
  end
  local ok, result = pcall(cffi.cast, declaration, value)
  -- cffi makes an integer of a function only by way of a pointer.
  return plain(ok and result or cffi.cast(declaration, cffi.cast("void *", value)))
end

---@param pointer? userdata
---@param finaliser? function
---@return userdata? pointer
function ffi.gc(pointer, finaliser)
  return pointer and cffi.gc(pointer, finaliser)
end

---@param value any
---@return any pointer to it, if it is a struct
local function address(value)
  return getmetatable(value) == "ffi" and cffi.cast("void *", value) or value
end

---@param to userdata
---@param count integer of bytes
---@param byte? integer 0 by default
function ffi.fill(to, count, byte)
  cffi.fill(address(to), whole(count), byte or 0)
end

---@param from userdata|string
---@param count? integer of bytes; by default up to the first zero byte
---@return string
function ffi.string(from, count)
  if count then
    return cffi.string(address(from), whole(count))
  end
  return cffi.string(type(from) == "userdata" and cffi.cast("char *", from) or from)
end

---Without a count, copies a string and a zero byte after it.
---@param to userdata
---@param from userdata|string
---@param count? integer of bytes
function ffi.copy(to, from, count)
  cffi.copy(address(to), address(from), whole(count) or #from + 1)
end

---@param value any
---@param base? integer
---@return number?
function _G.tonumber(value, base)
  if getmetatable(value) == "ffi" then
    return cffi.tonumber(value)
  end
  return tonumber(value, base)
end

_G.type = cffi.type -- which says "cdata"

return ffi
