-- What tds.Hash and tds.Vec have in common.

local errors = require("gtrun.base.errors")
local sessions = require("torch.serial.sessions")
local torch = require("torch")

local next, pairs, rawget, tostring, type = next, pairs, rawget, tostring, type
local classOf = debug.getmetatable

local SHOWN = 20

local shared = { package = {} }

-- Keys that scripts cannot spell. A container holds its entries in the table at ITEMS, which holds
-- their number at COUNT. Once threads share the container, that table stands for a board (see
-- board.lua), and changes are made under the mutex at MUTEX.
function shared.ITEMS() end
function shared.COUNT() end
function shared.MUTEX() end
local ITEMS, COUNT, MUTEX = shared.ITEMS, shared.COUNT, shared.MUTEX

---@param name string
---@param fill fun(container: any, ...: any) gives a new container the constructor's arguments
---@return table class
function shared.define(name, fill)
  local class
  local function factory()
    return setmetatable({ [ITEMS] = { [COUNT] = 0 } }, class)
  end
  class = torch.newmetatable(name, nil, function(...)
    local container = factory()
    fill(container, ...)
    return container
  end, nil, factory, shared.package)
  class.__version, class.__clonesThroughHooks = 0, true
  function class.__len(container)
    return container[ITEMS][COUNT]
  end
  return class
end

---@param value any
---@return boolean
function shared.isPlainTable(value)
  return type(value) == "table" and not torch.typename(value)
end

---@param value any
---@return any element a plain table becomes a Vec if all its keys are numbers, and else a Hash
function shared.converted(value)
  if not shared.isPlainTable(value) then
    return value
  end
  for key in next, value do
    if type(key) ~= "number" then
      return shared.package.Hash(value)
    end
  end
  return shared.package.Vec(value)
end

local PLAIN = { ["nil"] = true, boolean = true, number = true, string = true }

---Comes before every change.
---@param container table
---@param value? any what is about to be stored
---@return table? lock to be closed after the change
function shared.admit(container, value)
  local name = classOf(container).__typename
  if not (PLAIN[type(value)] or torch.isTensor(value) or torch.isStorage(value)) then
    if not torch.type(value):find("^tds%.") then
      errors.raise(
        "%s: holds numbers, strings, booleans, tensors, storages and tds objects, not %s",
        name,
        errors.describe(value)
      )
    end
  end
  local lock = rawget(container, MUTEX)
  if lock then
    lock.mutex:lock()
  end
  return lock
end

---Starts a write hook. As in Torch7, a sharing pool sends the container itself, and no copy.
---@param container table
---@param file torch.File
---@return boolean written
function shared.writeIfSharing(container, file)
  local sharing = sessions.of(file, "writeObject").sharing or false
  if sharing then
    file:writeObject({ require("tds.board").share(container) })
  end
  return sharing
end

---@param container table
---@param file torch.File
---@return boolean read
function shared.readIfSharing(container, file)
  local sharing = sessions.of(file, "readObject").sharing or false
  if sharing then
    require("tds.board").join(container, table.unpack((file:readObject())))
  end
  return sharing
end

---@param container table
---@return string text of its first entries
function shared.show(container)
  local lines = { ("%s[%d]{"):format(classOf(container).__typename, #container) }
  for key, value in pairs(container) do
    if #lines > SHOWN then
      lines[#lines + 1] = "    ..."
      break
    end
    local label = ("    %s : "):format(key)
    local text = tostring(value):gsub("\n$", ""):gsub("\n", "\n" .. (" "):rep(#label))
    lines[#lines + 1] = label .. text
  end
  return table.concat(lines, "\n") .. "\n}"
end

return shared
