-- Functions as bytecode and a list of upvalues.
--
-- Lua trusts the bytecode it is given, so ours ends with a mark and a checksum, and no other is
-- ever loaded. An upvalue that is a package, a class or a library's C function is saved by name.

local core = require("gtrun.core")
local stock = require("gtrun.base.stock")
local torch = require("torch")

local ipairs, load, next, pcall, rawequal, rawget, require, setmetatable, type =
  ipairs, load, next, pcall, rawequal, rawget, require, setmetatable, type
local getinfo, getupvalue, metatableOf = debug.getinfo, debug.getupvalue, debug.getmetatable
local setupvalue, upvalueid, upvaluejoin = debug.setupvalue, debug.upvalueid, debug.upvaluejoin
local dump, pack, tostring = string.dump, string.pack, tostring
local globals, loaded, searchpath = _G, package.loaded, package.searchpath

local closures = {}

local SEAL_BYTES = 9
local ORIGINALS = "gtrun.luajit.originals"

---Files keep the names of modules that have since moved. These were `gt.NAME`.
---@type table<string, string>
local MOVED = { core = "gtrun.core", bit = "gtrun.luajit.bit", bit32 = "gtrun.luajit.bit32" }
MOVED.jit, MOVED.joins = "gtrun.luajit.jit", "gtrun.luajit.joins"

---@param code string
---@return string
local function seal(code)
  return code .. pack("<c5I4", "gtrun", core.files.checksum(code))
end

---Source names and lines are kept, for tracebacks and for `paths.dofile`.
---@param func function
---@return string
function closures.dump(func)
  return seal(dump(func))
end

---@param sealed string
---@param allowed boolean
---@return function? func with its upvalues still to be restored
---@return string? reason why there is none
function closures.load(sealed, allowed)
  local code = sealed:sub(1, -SEAL_BYTES - 1)
  if sealed:sub(1, 3) == "\27LJ" then
    return nil, "LuaJIT bytecode, which Lua 5.4 cannot run"
  elseif seal(code) ~= sealed then
    return nil, "bytecode that is damaged, or was not written by gtrun"
  elseif not allowed then
    return nil,
      "if you trust the file, give torch.load {functions = true} or gtrun --load-functions"
  end
  require("gtrun.luajit.joins").prepareFor(code)
  return load(code, "=(saved function)", "b")
end

-- ---- Upvalues that are saved by name: a package, and the keys that lead on from it ----

---@param value any
---@return boolean
local function isCFunction(value)
  return type(value) == "function" and getinfo(value, "S").what == "C"
end

---A script's own modules may hold state, so they are copied unless they have C functions in them.
---@param name string
---@param module table
---@return boolean
local function isLibrary(name, module)
  for _, value in next, module do
    if isCFunction(value) then
      return true
    end
  end
  return searchpath(name, stock.folder .. "?.lua;" .. stock.folder .. "?/init.lua") ~= nil
end

---@param holder table
---@param wanted any
---@param levels integer of tables to look through
---@return string[]? keys
local function search(holder, wanted, levels)
  for key, value in next, holder do
    if type(key) == "string" and key ~= "_G" then
      if levels == 1 and rawequal(value, wanted) then
        return { key }
      end
      local keys = levels > 1 and type(value) == "table" and search(value, wanted, levels - 1)
      if keys then
        table.insert(keys, 1, key)
        return keys
      end
    end
  end
end

---@param func function
---@return string[]? path
local function findCFunction(func)
  local path = search(loaded, func, 1) or search(loaded, func, 2)
  path = path
    or search({ ["gtrun.core"] = core }, func, 3)
    or search({ ["gtrun.core"] = core }, func, 4)
  local global = not path and search(globals, func, 1)
  return global and { "_G", global[1] }
    or path
    or search({ [ORIGINALS] = loaded[ORIGINALS] }, func, 3)
end

---@type table<any, string[]>
local paths = setmetatable({ [globals] = { "_G" } }, { __mode = "k" })

---@param value any
---@return string[]? path
local function pathOf(value)
  local path = type(value) == "table" and not paths[value] and search(loaded, value, 1)
  if path and isLibrary(path[1], value) then
    paths[value] = path
  elseif not paths[value] and isCFunction(value) then
    paths[value] = findCFunction(value)
  elseif
    not paths[value]
    and stock.functions[value]
    and rawequal(value, rawget(globals, "load"))
  then
    paths[value] = { "_G", "load" } -- the launcher's, which holds parts of this Lua state
  end
  return paths[value]
end

---@param record table
---@param value any
---@return table record with the value in it, or the way to find it again
local function describe(record, value)
  local meta = type(value) == "table" and metatableOf(value)
  local class = meta and rawget(meta, "__metatable")
  local name = type(class) == "table" and rawget(class, "__typename")
  if
    type(value) == "table" and rawequal(core.classes[rawget(value, "__typename") or ""], value)
  then
    record.class = value.__typename
  elseif name and rawequal(torch.getconstructortable(name), value) then
    record.constructor = name
  elseif pathOf(value) then
    record.path = table.move(paths[value], 1, #paths[value], 1, {})
  else
    record.value = value
  end
  return record
end

---An environment is the reader's globals, unless it is a plain table of the function's own.
---@param func function
---@param ids table numbers the upvalues, so that shared ones stay shared
---@return table[] records
function closures.upvalues(func, ids)
  local records = {}
  for i = 1, getinfo(func, "u").nups do
    local name, value = getupvalue(func, i)
    local cell = upvalueid(func, i)
    if not ids[cell] then
      ids[#ids + 1] = func -- while it lives, no other upvalue gets this address
      ids[cell] = #ids
    end
    records[i] = { name = name, id = ids[cell] }
    if name ~= "_ENV" or not (value == globals or metatableOf(value)) then
      describe(records[i], value)
    end
  end
  return records
end

---@param path any
---@return any value nil if the path leads nowhere
local function follow(path)
  local name = type(path) == "table" and tostring(path[1]) or ""
  local found, value = pcall(require, MOVED[name:match("^gt%.(.*)") or ""] or name)
  for i = 2, found and #path or 0 do
    value = type(value) == "table" and value[path[i]] or nil
  end
  return found and value or nil
end

---@param record table
---@return any value
---@return string? missing what a name stood for, if it is not there
local function valueOf(record)
  local name, path = record.class or record.constructor, record.path
  if type(name) == "string" then
    local class = require("torch.serial.classes").onDemand(name)
    return record.class and class or torch.getconstructortable(name), not class and name or nil
  elseif path ~= nil then
    local value = follow(path)
    return value, value == nil and (type(path) == "table" and tostring(path[1]) or "?") or nil
  end
  return record.value == nil and record.name == "_ENV" and globals or record.value
end

---@param func function
---@param records table
---@param cells table<any, table> upvalues that earlier functions have, by number
---@return boolean fitted
function closures.restore(func, records, cells)
  if #records ~= getinfo(func, "u").nups then
    return false
  end
  for i, record in ipairs(records) do
    if type(record) ~= "table" or type(record.id) ~= "number" or record.id ~= record.id then
      return false
    end
    local value, missing = valueOf(record)
    if missing then
      require("gtrun.base.errors").raise(
        "readObject: a saved function needs '%s', which is not loaded",
        missing
      )
    end
    local cell = cells[record.id]
    if cell then
      upvaluejoin(func, i, cell[1], cell[2])
    else
      cells[record.id] = { func, i }
    end
    setupvalue(func, i, value)
  end
  return true
end

return closures
