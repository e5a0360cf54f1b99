-- Makes `..` write whole floats as LuaJIT did, so that "epoch" .. 10 / 2 is "epoch5". Lua 5.4 has no
-- hook for that, so scripts are loaded with each chain of `..` made a call (see rewrite.lua).
--
-- The call finds its function as `~""`, through the metatable of strings. That needs no global and no
-- upvalue, so it survives any environment and `string.dump`; and `~` on a string is otherwise an error.
-- Strings and numbers are joined in C. Other operands come here, and meet Lua's own `..`.

local native = require("gtrun.native.luajit")
local rewrite = require("gtrun.luajit.rewrite")

local error, load, rawget, rawset, setmetatable, tonumber, type =
  error, load, rawget, rawset, setmetatable, tonumber, type
local getinfo, getlocal, getupvalue, metatableOf =
  debug.getinfo, debug.getlocal, debug.getupvalue, debug.getmetatable
local find, format, gmatch, match, rep =
  string.find, string.format, string.gmatch, string.match, string.rep
local concat, numberType, pack, tointeger = table.concat, math.type, table.pack, math.tointeger
local strings = string

local joins = {}

local PLAIN = { string = true, number = true }

-- Where the script's function is on the stack, as seen from a helper of `joinAny`.
local SCRIPT = 4

---@param name string of an operand, as rewrite.lua gives it
---@return string origin as Lua's own messages have it: " (local 'x')"
local function originOf(name)
  if name == "" or find(name, "^%.") then
    return name ~= "" and format(" (field '%s')", match(name, "^.(.*)")) or ""
  end
  local func = getinfo(SCRIPT, "f").func
  for i = 1, 255 do
    if getlocal(SCRIPT, i) == name then
      return format(" (local '%s')", name)
    end
  end
  for i = 1, 255 do
    if getupvalue(func, i) == name then
      return format(" (upvalue '%s')", name)
    end
  end
  return format(" (global '%s')", name)
end

---@param value any
---@param field string
---@return any
local function metafield(value, field)
  local meta = metatableOf(value)
  return meta and rawget(meta, field)
end

---@type table<string, fun(left: any, right: any): any>
local standIns = setmetatable({}, { __mode = "v" })

---A metamethod may blame its caller, so that is a function with the script's name and line.
---@param source string
---@param line integer
---@return fun(left: any, right: any): any join
local function standIn(source, line)
  local key = line .. source
  local join = standIns[key]
    or load(rep("\n", line - 1) .. "local a, b = ... return a .. b", "=" .. source) --[[@as function]]
  standIns[key] = join
  return join
end

local joinPlain

---Joins from the right, as Lua does. A metamethod gets its operands as they are.
---@param ... any the operands, and then the chain's description
---@return any
local function joinAny(...)
  local operands = pack(...)
  local count, description = operands.n - 1, operands[operands.n]
  local script = getinfo(SCRIPT - 1, "Sl")
  local line = script.currentline + tonumber(match(description, "^%d+"))
  local right = operands[count]
  for i = count - 1, 1, -1 do
    local left = operands[i]
    if PLAIN[type(left)] and PLAIN[type(right)] then
      right = joinPlain(left, right, "")
    elseif metafield(left, "__concat") ~= nil or metafield(right, "__concat") ~= nil then
      right = standIn(script.short_src, line)(left, right)
    else
      local names, place, culprit = {}, i, left
      for name in gmatch(description, ",([^,]*)") do
        names[#names + 1] = name
      end
      if PLAIN[type(left)] then
        place, culprit = i + 1, right
      end
      local class = metafield(culprit, "__name")
      local kind = type(class) == "string" and class or type(culprit)
      local where = script.currentline > 0 and format("%s:%d:", script.short_src, line) or "?:-1:"
      error(
        format("%s attempt to concatenate a %s value%s", where, kind, originOf(names[place])),
        0
      )
    end
  end
  return right
end

local function refuseTilde()
  error("attempt to perform bitwise operation on a string value", 3)
end

local findJoin
findJoin, joinPlain = native.joiner(joinAny, refuseTilde)

---Lets rewritten code run in this Lua state.
function joins.install()
  if not metatableOf("") then
    debug.setmetatable("", {})
  end
  if metafield("", "__bnot") == nil then
    rawset(metatableOf(""), "__bnot", findJoin)
  end
end

---gtrun 0.1.0 wrapped each operand in a call of this, and the functions that it saved still do.
---@param value any
---@return any value as an integer if it is a float that would be written with ".0"
function joins.operand(_, value)
  local isSmall = value and numberType(value) == "float" and value < 1e14 and value > -1e14
  return isSmall and tointeger(value) or value
end

---Lets a saved function run, whatever loaded this state's own scripts.
---@param bytecode string
function joins.prepareFor(bytecode)
  joins.install()
  if find(bytecode, "__operand", 1, true) then
    rawset(strings, "__operand", joins.operand)
  end
end

---@param read function gives the pieces of a chunk
---@param pieces string[] gets each of them
---@return function read
local function recording(read, pieces)
  return function()
    local piece = read()
    pieces[#pieces + 1] = piece
    return piece
  end
end

---Lua's `load`, with LuaJIT's `..`.
---@param source string|function
---@param name? string
---@param ... any the mode and the environment
---@return function? chunk
---@return string? problem
function joins.load(source, name, ...)
  local pieces = type(source) == "function" and {}
  local chunk, problem =
    load(pieces and recording(source --[[@as function]], pieces) or source, name, ...)
  if not chunk then
    return nil, problem
  end
  local text = pieces and concat(pieces) or source --[[@as string]]
  if find(text, "^\27") or not find(text, "..", 1, true) then
    return chunk
  end
  joins.install()
  if metafield("", "__bnot") ~= findJoin then -- the program has its own use for it
    return chunk
  end
  -- The calls need a few more registers, which a function at Lua's limit does not have.
  return load(rewrite(text), getinfo(chunk, "S").source, ...) or chunk
end

return joins
