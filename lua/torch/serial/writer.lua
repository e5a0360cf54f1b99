-- Writes objects in the .t7 format.

local classes = require("torch.serial.classes")
local closures = require("torch.serial.closures")
local errors = require("gtrun.base.errors")
local files = require("gtrun.core").files
local sessions = require("torch.serial.sessions")

local next, rawget, tostring, type = next, rawget, tostring, type
local getinfo, metatableOf = debug.getinfo, debug.getmetatable
local writeBare, writePlain = files.write_bare, files.write_plain
local descend, TAGS = sessions.descend, sessions.TAGS

local writer = {}

---@type fun(session: torch.Session, value: any)
local writeValue

---@param value any anything but a plain value
---@return integer? tag nil if it cannot be saved
---@return any class
local function classify(value)
  local kind, class = type(value), metatableOf(value)
  if kind == "function" then
    return getinfo(value, "S").what ~= "C" and TAGS.namedFunction or nil
  elseif class and rawget(class, "__typename") and rawget(class, "__factory") then
    return (kind == "table" or classes.hook(class, "write")) and TAGS.object or nil, class
  end
  return kind == "table" and TAGS.table or nil
end

---@param value any
---@return string
local function describe(value)
  return type(value) == "function" and "a function written in C" or errors.describe(value)
end

---@param session torch.Session
---@param entries table
local function writeEntries(session, entries)
  local count, keys, depth = 0, session.keys, descend(session, "writeObject")
  for _ in next, entries do
    count = count + 1
  end
  writeBare(session.file, count)
  for key, value in next, entries do
    keys[depth], count = key, count - 1
    writeValue(session, key)
    writeValue(session, value)
  end
  session.depth = depth - 1
  if count ~= 0 then
    errors.raise("writeObject: %s changed while it was being written", sessions.place(session))
  end
end

---@param session torch.Session
---@param entries table that nothing else refers to
local function writeFreshTable(session, entries)
  session.count = session.count + 1
  writeBare(session.file, TAGS.table, session.count)
  return writeEntries(session, entries)
end

local PLAIN = { boolean = true, number = true, string = true }

local PLAIN_TAGS = { ["nil"] = 0, number = 1, string = 2, boolean = 5 }

---@param value any
---@return integer? tag under which it would be saved; nil if it cannot be
function writer.tagOf(value)
  return PLAIN_TAGS[type(value)] or (classify(value))
end

---As in Torch7, an object may hold such things as an open file, and is saved without them.
---@param session torch.Session
---@param object table
---@return table fields
local function savableFields(session, object)
  local fields = {}
  for key, value in next, object do
    local carried = session.carries and session.carries(value)
    if PLAIN[type(value)] or session.replace or carried or classify(value) then
      fields[key] = value
    else
      local name = object.__typename
      errors.warnOnce(
        name .. "." .. tostring(key),
        "a %s is saved without its field '%s', which is %s",
        name,
        tostring(key),
        describe(value)
      )
    end
  end
  return fields
end

---@param session torch.Session
---@param object any
---@param class table
local function writeObject(session, object, class)
  local version = rawget(class, "__version") or 1
  writeBare(session.file, version == 1 and "V 1" or ("V %.0f"):format(version), class.__typename)
  local write = classes.hook(class, "write")
  if not write then
    return writeFreshTable(session, savableFields(session, object))
  end
  local depth = descend(session, "writeObject")
  write(object, session.file)
  session.depth = depth - 1
end

---The list has the form of any table. It is spelled out so that messages name upvalues plainly.
---@param session torch.Session
---@param func function
local function writeFunction(session, func)
  local file, upvalues = session.file, closures.upvalues(func, session.ids)
  local depth = descend(session, "writeObject")
  session.count = session.count + 1
  writeBare(file, closures.dump(func), TAGS.table, session.count, #upvalues)
  for i = 1, #upvalues do
    session.keys[depth] = upvalues[i].name
    writePlain(file, i)
    writeFreshTable(session, upvalues[i])
  end
  session.depth = depth - 1
end

---Writes only a reference, as to an object that the reader has seen already.
---@param session torch.Session
---@param value any
local function writeCarried(session, value)
  if not session.indices[value] then
    session.count = session.count + 1
    session.indices[value], session.objects[session.count] = session.count, value
  end
  writeBare(session.file, TAGS.object, session.indices[value])
end

function writeValue(session, value)
  local file, indices = session.file, session.indices
  if session.replace then
    value = session.replace(value) or value
  end
  if session.carries and session.carries(value) then
    return writeCarried(session, value)
  elseif writePlain(file, value) then
    return
  end
  local tag, class = classify(value)
  if not tag then
    errors.raise(
      "writeObject: cannot save %s, which is %s",
      sessions.place(session),
      describe(value)
    )
  elseif indices[value] and not session.referenced then
    errors.raise(
      "writeObject: %s is part of a cycle, which needs references on",
      sessions.place(session)
    )
  elseif indices[value] then
    return writeBare(file, tag, indices[value])
  end
  session.count = session.count + 1
  indices[value] = session.count
  writeBare(file, tag, session.count)
  if tag == TAGS.table then
    writeEntries(session, value)
  elseif tag == TAGS.object then
    writeObject(session, value, class)
  else
    writeFunction(session, value)
  end
  if not session.referenced then
    indices[value] = nil
  end
end

---The hook is asked once about each object, so that what was shared stays shared.
---@param replace function
---@return function
local function remembering(replace)
  local answers = {}
  return function(value)
    if value == nil or PLAIN[type(value)] then
      return replace(value)
    end
    answers[value] = answers[value] or replace(value) or value
    return answers[value]
  end
end

---@param session torch.Session
---@param value any
---@param replace? function
function writer.write(session, value, replace)
  if replace ~= nil and type(replace) ~= "function" then
    errors.raise("writeObject: expected a function as the hook, got %s", errors.describe(replace))
  elseif session.calls == 0 and not session.referenced then
    session.indices = {}
  end
  session.calls = session.calls + 1
  session.replace = session.replace or replace and remembering(replace)
  local _ <close> = session
  writeValue(session, value)
end

return writer
