-- Python's view of a template's values. None is json.null and an undefined value is nil. A table is
-- a list or a dict as JSON would have it; a text is indexed by characters.

local json = require("gtrun.base.json")

local values = {}

local NONE = json.null

---A Lua table has no order of keys, so those of a tool's schema take the one that Python's have.
values.USUAL_ORDER =
  { "type", "function", "name", "description", "parameters", "properties", "required", "arguments" }

---Stops the template. The renderer adds the line.
---@param message string a format
---@param ... any
---@return any never
function values.fail(message, ...)
  return error({ problem = message:format(...) }, 0)
end

---@param value any
---@return "undefined"|"none"|"dict"|"list"|type
function values.kind(value)
  return value == nil and "undefined"
    or value == NONE and "none"
    or type(value) == "table" and (json.isObject(value) and "dict" or "list")
    or type(value)
end

---@param value any
---@return any value that a list or a dict can hold
function values.held(value)
  return value == nil and NONE or value
end

---@param value any
---@return boolean
function values.isTrue(value)
  if type(value) == "table" then
    return next(value) ~= nil
  end
  return value ~= nil and value ~= false and value ~= NONE and value ~= 0 and value ~= ""
end

---@param value any
---@return any[] items of a list; a dict's keys, or a text's characters
function values.items(value)
  local kind = values.kind(value)
  if kind == "string" then
    local characters = {}
    for character in value:gmatch(".[\x80-\xbf]*") do
      characters[#characters + 1] = character
    end
    return characters
  end
  return kind == "list" and value
    or kind == "dict" and json.keys(value, values.USUAL_ORDER)
    or kind == "undefined" and {}
    or values.fail("cannot go through %s", values.show(value))
end

local ESCAPES = { ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t", ["\\"] = "\\\\" }

---As Python's repr.
---@param value any
---@return string
function values.show(value)
  local kind = values.kind(value)
  if kind == "string" then
    local text = value:gsub("[\n\r\t\\]", ESCAPES)
    local double = text:find("'") and not text:find('"')
    return double and '"' .. text .. '"' or "'" .. text:gsub("'", "\\'") .. "'"
  elseif kind == "list" or kind == "dict" then
    local shown = {}
    for i, item in ipairs(values.items(value)) do
      shown[i] = values.show(item) .. (kind == "dict" and ": " .. values.show(value[item]) or "")
    end
    return (kind == "list" and "[%s]" or "{%s}"):format(table.concat(shown, ", "))
  end
  return kind == "number" and json.number(value)
    or kind == "boolean" and (value and "True" or "False")
    or kind == "none" and "None"
    or kind == "undefined" and "an undefined value"
    or "a " .. kind
end

---As Python's str; an undefined value is no text.
---@param value any
---@return string
function values.text(value)
  return type(value) == "string" and value or value == nil and "" or values.show(value)
end

---@param a any
---@param b any
---@return boolean
function values.equal(a, b)
  if type(a) == "table" and type(b) == "table" then
    return require("pl.tablex").deepcompare(a, b, true)
  end
  return a == b
end

---@param container any
---@param item any
---@return boolean
function values.contains(container, item)
  if type(container) == "string" then
    return container:find(values.expect("string", item), 1, true) ~= nil
  end
  for _, member in ipairs(values.items(container)) do
    if values.equal(member, item) then
      return true
    end
  end
  return false
end

---@param kind string
---@param value any
---@return any value
function values.expect(kind, value)
  if type(value) ~= kind then
    values.fail("expected a %s, got %s", kind, values.show(value))
  end
  return value
end

---@param container any
---@param key any a position counts from 0, or back from -1
---@return any item nil if there is none
function values.item(container, key)
  local kind = values.kind(container)
  if kind == "undefined" then
    values.fail("cannot take %s of an undefined value", values.show(key))
  elseif kind == "dict" then
    return container[key]
  elseif (kind == "list" or kind == "string") and math.type(key) == "integer" then
    local items = values.items(container)
    return items[key < 0 and #items + key + 1 or key + 1]
  end
end

---@param value string|any[]
---@param first? integer
---@param last? integer
---@param step? integer
---@return string|any[]
function values.slice(value, first, last, step)
  local items, result = values.items(value), {}
  step = step ~= NONE and step or 1
  local lowest = step > 0 and 0 or -1
  local function clamp(bound, default)
    if bound == nil or bound == NONE then
      return default
    end
    bound = values.expect("number", bound) < 0 and bound + #items or bound
    return math.min(math.max(bound, lowest), lowest + #items)
  end
  local start, stop = step > 0 and 0 or #items - 1, step > 0 and #items or -1
  for i = clamp(first, start), clamp(last, stop) + (step > 0 and -1 or 1), step do
    result[#result + 1] = items[i + 1]
  end
  return type(value) == "string" and table.concat(result) or result
end

---@return table dict empty, whose keys keep the order in which they are set
function values.newDict()
  local order = {}
  local dict = json.object({}, order)
  getmetatable(dict).__newindex = function(_, key, value)
    order[#order + 1] = key
    rawset(dict, key, value)
  end
  return dict
end

return values
