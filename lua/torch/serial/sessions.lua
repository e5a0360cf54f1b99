-- What a file remembers between calls of readObject and writeObject, and where in an object the
-- current call has got to.

local errors = require("gtrun.base.errors")
local files = require("gtrun.core").files

local setmetatable, tostring, type = setmetatable, tostring, type
local getuservalue, setuservalue = debug.getuservalue, debug.setuservalue
local concat, format = table.concat, string.format

local sessions = {}

---Lua's stack holds about twice this many levels of objects with hooks.
sessions.MAX_DEPTH = 20000

---Whether functions are loaded from disk and from pipes where the caller does not say.
sessions.loadFunctions = false

---The tags of values that have an index. src/bind/t7.c has those of plain values.
sessions.TAGS = { table = 3, object = 4, unsharedFunction = 6, listFunction = 7, namedFunction = 8 }

---@class torch.Session
---@field file torch.File
---@field referenced boolean
---@field functions? boolean whether to load functions; nil leaves it to the kind of file
---@field calls integer of readObject and writeObject in progress: hooks call them again
---@field depth integer
---@field keys any[] the key being read or written at each depth, or false
---@field count integer indices given out so far
---@field indices table<any, integer> of the objects written
---@field objects table<integer, any> read or carried, by index
---@field ids table upvalue -> its number, and number -> a function that has it
---@field cells table<any, table> an upvalue's number -> a function read that has it, and where
---@field classes table<string, torch.SavedClass> by the name in the file
---@field leftOut string[] notes on functions that the current call did not load
---@field replace? function
---@field carries? fun(value: any): boolean picks values that reach the reader by another way
---@field sharing? boolean the reader is a thread that shares memory with the writer
---@field hooked? boolean a class's hook has run, and so may have read longs
local Session = {}

---@param session torch.Session
local function forget(session)
  session.indices, session.objects, session.ids, session.cells = {}, {}, {}, {}
end

---Ends a call, also one that raised.
function Session:__close()
  self.calls = self.calls - 1
  if self.calls == 0 then
    self.depth, self.replace = 0, nil
    if not self.referenced then
      forget(self)
    end
  end
end

---@param file torch.File
---@param op string
---@return torch.Session
function sessions.of(file, op)
  files.flag(file, op, "quiet") -- refuses what is not a file
  local session = getuservalue(file, 1)
  if not session then
    session = { file = file, referenced = true, calls = 0, depth = 0, count = 0 }
    session.keys, session.classes, session.leftOut = {}, {}, {}
    forget(session)
    setuservalue(file, setmetatable(session, Session), 1)
  end
  return session
end

---@param file torch.File
---@param op string
---@return torch.Session session that remembers nothing
function sessions.restart(file, op)
  sessions.of(file, op)
  setuservalue(file, nil, 1)
  return sessions.of(file, op)
end

---@param key any
---@return string
local function step(key)
  if type(key) == "string" then
    return key:find("^[%a_][%w_]*$") and "." .. key or format("[%q]", key:sub(1, 40))
  end
  local plain = type(key) == "number" or type(key) == "boolean"
  return format("[%s]", plain and tostring(key) or "a " .. type(key))
end

---@param session torch.Session
---@return string place such as "the field model.modules[2].f"
function sessions.place(session)
  local steps, depth = {}, session.depth
  for level = 1, depth do
    local key = session.keys[level]
    if key and (level <= 12 or level > depth - 12) then
      steps[#steps + 1] = step(key)
    elseif level == 13 and depth > 24 then
      steps[#steps + 1] = " ... "
    end
  end
  return #steps > 0 and "the field " .. concat(steps):gsub("^%.", "") or "the object"
end

---@param session torch.Session
---@return string name of the file, for messages
function sessions.source(session)
  local name = files.describe(session.file)
  return name and "'" .. name .. "'" or "the data in memory"
end

---Goes one level down. The caller restores `depth` when it comes back up.
---@param session torch.Session
---@param op string
---@return integer depth
function sessions.descend(session, op)
  local depth = session.depth + 1
  if depth > sessions.MAX_DEPTH then
    errors.raise(
      "%s: %s nests tables and objects more than %d deep",
      op,
      sessions.source(session),
      sessions.MAX_DEPTH
    )
  end
  session.depth, session.keys[depth] = depth, false
  return depth
end

return sessions
