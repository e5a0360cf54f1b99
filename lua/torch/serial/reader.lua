-- Reads the objects of a .t7 file.

local classes = require("torch.serial.classes")
local closures = require("torch.serial.closures")
local errors = require("gtrun.base.errors")
local files = require("gtrun.core").files
local sessions = require("torch.serial.sessions")

local next, rawset, tonumber, type = next, rawset, tonumber, type
local concat, format, match, min = table.concat, string.format, string.match, math.min
local readCount, readItem, readText = files.read_count, files.read_item, files.read_text
local descend, TAGS = sessions.descend, sessions.TAGS
local TABLE, OBJECT = TAGS.table, TAGS.object

local reader = {}

---Stands, among the objects read, for a function that was not loaded.
local LEFT_OUT = {}

---@type fun(session: torch.Session, index: integer, tag: integer): any
local readIndexed

---@param session torch.Session
---@param problem string
local function damaged(session, problem)
  errors.raise(
    "readObject: %s is damaged before offset %d: %s",
    sessions.source(session),
    session.file:position() - 1,
    problem
  )
end

---@param session torch.Session
---@return any
local function readValue(session)
  local value, tag = readItem(session.file)
  if tag then
    return readIndexed(session, value, tag)
  end
  return value
end

---@param session torch.Session
---@param target table
local function readEntries(session, target)
  local file, keys, depth = session.file, session.keys, descend(session, "readObject")
  for _ = 1, readCount(file) do
    local key, tag = readItem(file)
    if tag then
      keys[depth] = false
      key = readIndexed(session, key, tag)
    elseif key == nil or key ~= key then
      damaged(session, "a table has nil or NaN as a key")
    end
    local value, valueTag = readItem(file)
    if valueTag then
      keys[depth] = key
      value = readIndexed(session, value, valueTag)
    end
    if key ~= nil then
      target[key] = value
    end
  end
  session.depth = depth - 1
end

---An object with no hook is followed by a table of its fields.
---@param session torch.Session
---@param object table
local function readFields(session, object)
  local index, tag = readItem(session.file)
  if tag ~= TABLE then
    damaged(
      session,
      format("expected the fields of a %s, which has no read method", object.__typename)
    )
  end
  local fields = session.objects[index]
  if fields == nil then
    session.objects[index] = object
    return readEntries(session, object)
  elseif type(fields) ~= "table" then
    damaged(session, "the fields of an object are not a table")
  end
  for key, value in next, fields do
    rawset(object, key, value)
  end
end

---@param session torch.Session
---@param index integer
---@return any
local function readObject(session, index)
  local file = session.file
  local name, version = readText(file), 1
  if name == "V 1" then
    name = readText(file)
  else -- the earliest files have no version
    local digits = match(name, "^V (%d+)$")
    name, version = digits and readText(file) or name, tonumber(digits) or 0
  end
  local class = session.classes[name] or classes.find(session, name)
  local object = class.factory()
  session.objects[index] = object
  if class.read then
    local depth = descend(session, "readObject")
    session.hooked = true
    class.read(object, file, version)
    session.depth = depth - 1
  elseif type(object) == "table" then
    readFields(session, object)
  else
    errors.raise(
      "readObject: %s holds a %s, which has no read method",
      sessions.source(session),
      name
    )
  end
  if class.upgrade then
    class.upgrade(object)
  end
  return object
end

---@param session torch.Session
---@param index integer
---@param tag integer
---@return function?
local function readFunction(session, index, tag)
  local allowed = session.functions
  if allowed == nil then
    allowed = sessions.loadFunctions or not files.describe(session.file)
  end
  local loaded, reason = closures.load(readText(session.file), allowed)
  if tag ~= TAGS.unsharedFunction then
    session.objects[index] = loaded or LEFT_OUT
  end
  if not loaded then
    local notes = session.leftOut
    notes[#notes + 1] = #notes < 5 and format("%s (%s)", sessions.place(session), reason) or ""
  end
  local depth = descend(session, "readObject")
  local upvalues = readValue(session)
  session.depth = depth - 1
  if type(upvalues) ~= "table" then
    damaged(session, "the upvalues of a function are not a table")
  elseif loaded and not closures.restore(loaded, upvalues, session.cells) then
    damaged(session, "the upvalues of a function do not fit it")
  end
  return loaded
end

function readIndexed(session, index, tag)
  local known = session.objects[index]
  if known == LEFT_OUT then
    return nil
  elseif known ~= nil and tag ~= TAGS.unsharedFunction then
    return known
  elseif tag == TABLE then
    local entries = {}
    session.objects[index] = entries
    readEntries(session, entries)
    return entries
  elseif tag == OBJECT then
    return readObject(session, index)
  end
  return readFunction(session, index, tag)
end

---@param session torch.Session
---@param value any
local function reportLeftOut(session, value)
  local notes, source = session.leftOut, sessions.source(session)
  if value == nil then
    errors.raise("readObject: %s holds only a function: cannot load %s", source, notes[1])
  end
  local more = #notes > 5 and format("; and %d more", #notes - 5) or ""
  local list = concat(notes, "; ", 1, min(#notes, 5)) .. more
  errors.warnOnce(source .. list, "%s holds functions that were not loaded: %s", source, list)
end

---@param session torch.Session
---@return any
function reader.read(session)
  session.calls = session.calls + 1
  local _ <close> = session
  if session.calls > 1 then
    return (readValue(session))
  elseif session.leftOut[1] then
    session.leftOut = {}
  end
  local value = readValue(session)
  if session.leftOut[1] then
    reportLeftOut(session, value)
  end
  return value
end

return reader
