-- Tells gtrun's own code from a script's. Scripts subclass and patch layers freely, so a shortcut
-- that relies on what a bundled method does must first ask whether it is still the one that runs.

local getinfo, select, setmetatable, type = debug.getinfo, select, setmetatable, type
local match, sub = string.match, string.sub

local stock = {}

---The folder of the bundled packages, with its last slash.
stock.folder = match(getinfo(1, "S").source, "^@(.*)gtrun/base/stock%.lua$") or "\0"

local PREFIX = "@" .. stock.folder

---@param source string of a function, as debug.getinfo gives it: "@" and a file's name
---@return boolean bundled whether it is in gtrun's own packages
function stock.isSource(source)
  return sub(source, 1, #PREFIX) == PREFIX
end

---Whether a value is a function of gtrun's own. It is a table, as a backward asks for every layer.
---@type table<any, boolean>
stock.functions = setmetatable({}, {
  __mode = "k",
  __index = function(known, value)
    if type(value) ~= "function" then
      return false
    end
    known[value] = stock.isSource(getinfo(value, "S").source)
    return known[value]
  end,
})

---@param object table
---@param ... string names of methods
---@return boolean stock whether no script has replaced any of them, in the object or in its class
function stock.runs(object, ...)
  for i = 1, select("#", ...) do
    if not stock.functions[object[select(i, ...)]] then
      return false
    end
  end
  return true
end

---@return debuginfo? frame the innermost one that runs a script's Lua
function stock.scriptFrame()
  for level = 2, 200 do
    local frame = getinfo(level, "Sl")
    if not frame or frame.currentline > 0 and not stock.isSource(frame.source) then
      return frame
    end
  end
end

---The nearest Lua function on the stack decides, so `pcall(require, name)` works too.
---@param level integer where to start, as for debug.getinfo in the caller
---@return string? file nil for code that came from a string or the prompt
function stock.callingFile(level)
  local frame
  repeat
    level = level + 1
    frame = getinfo(level, "S")
  until not frame or frame.what ~= "C"
  return frame and match(frame.source, "^@(.*)")
end

return stock
