-- Errors that point at the script's line, not at the library code that noticed them, and that
-- name the layer in which they happened.

local stock = require("gtrun.base.stock")

local error, getmetatable, pcall, rawget, tostring, type =
  error, debug.getmetatable, pcall, rawget, tostring, type
local getinfo, getlocal = debug.getinfo, debug.getlocal
local format, match = string.format, string.match

local errors = {}

---Asks the class, as an object's own __index may raise for a field that it lacks.
---@param object any
---@return boolean
local function isLayer(object)
  local class = type(object) == "table" and getmetatable(object)
  return type(class) == "table" and rawget(class, "__typename") ~= nil and class.updateOutput ~= nil
end

---@param container table
---@param child table
---@return integer? position
local function positionIn(container, child)
  local modules = rawget(container, "modules")
  for i = 1, type(modules) == "table" and #modules or 0 do
    if modules[i] == child then
      return i
    end
  end
end

---@param layer table
---@return string
local function layerName(layer)
  local ok, text = pcall(tostring, layer)
  return ok and not match(text, "\n") and text or layer.__typename
end

---Walks up the stack. Layers are found as the `self` of running methods, so that calls which
---succeed pay nothing for this.
---@return string place "file:line: ", or empty
---@return table? layer the innermost one
---@return string path such as "layer 3.1 of nn.Sequential", or empty
local function survey()
  local place, layer, child, root, path, origin = nil, nil, nil, nil, "", nil
  for level = 3, 200 do
    local frame = getinfo(level, "Sl")
    if not frame then
      break
    elseif frame.currentline > 0 then
      if not place and not stock.isSource(frame.source) then
        place = format("%s:%d: ", frame.short_src, frame.currentline)
      end
      local name, object = getlocal(level, 1)
      if name == "self" and object ~= child and isLayer(object) then
        local position = child and positionIn(object, child)
        if position then
          path, root = position .. (root and "." or "") .. path, object
          origin = origin or object.originOf and object:originOf(child)
        end
        layer, child = layer or object, object
      end
    end
  end
  path = root and format("layer %s of %s", path, root.__typename) or ""
  return place or "", layer, origin and path .. ", " .. origin or path
end

---@param message string starts with the name of the op, which a layer's name then replaces
---@return string
function errors.locate(message)
  local place, layer, path = survey()
  if layer then
    local op, rest = match(message, "^([%l_]+): (.*)$")
    local hidden = op and not require("torch").DoubleTensor[op]
    message = format("%s: %s", layerName(layer), hidden and rest or message)
  end
  return place .. message .. (path ~= "" and format(" (in %s)", path) or "")
end

---Raises from library code. Inside a layer's method the message need not name the layer.
---@param message string a format
---@param ... any
function errors.raise(message, ...)
  error(errors.locate(format(message, ...)), 0)
end

local warned = {}

---Prints a warning, the first time only.
---@param key string identifies it
---@param message string a format
---@param ... any
function errors.warnOnce(key, message, ...)
  if not warned[key] then
    warned[key] = true
    io.stderr:write("gtrun: warning: ", errors.locate(format(message, ...)), "\n")
  end
end

---For messages: "a 2x3 torch.FloatTensor", "a table", "nil".
---@param value any
---@return string
function errors.describe(value)
  local torch = require("torch")
  if torch.isTensor(value) then
    local shape = table.concat(value:size():totable(), "x")
    return format(shape == "" and "an empty%s %s" or "a %s %s", shape, torch.type(value))
  end
  return value == nil and "nil" or "a " .. torch.type(value)
end

return errors
