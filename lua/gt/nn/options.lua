-- Reads the table of options that a constructor takes.

local errors = require("gt.errors")

local pairs, tostring, type = pairs, tostring, type

---@param defaults table<string, any>
---@return string
local function names(defaults)
  local list = {}
  for name in pairs(defaults) do
    list[#list + 1] = name
  end
  table.sort(list)
  return table.concat(list, ", ")
end

---An option has the type of its default. One whose default is false may be of any type.
---@param what string for messages
---@param given? table
---@param defaults table<string, any>
---@return table<string, any> options a new table, with every option
return function(what, given, defaults)
  if given ~= nil and type(given) ~= "table" then
    errors.raise("%s: expected a table of options, got %s", what, errors.describe(given))
  end
  local options = {}
  for name, value in pairs(defaults) do
    options[name] = value
  end
  for name, value in pairs(given or {}) do
    local default = defaults[name]
    if default == nil then
      errors.raise("%s: the options are %s; got %s", what, names(defaults), tostring(name))
    elseif default and type(value) ~= type(default) then
      errors.raise(
        "%s: expected a %s as %s, got %s",
        what,
        type(default),
        name,
        errors.describe(value)
      )
    end
    options[name] = value
  end
  return options
end
