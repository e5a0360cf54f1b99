-- The part of Torch7's dok package that handles arguments. It has no help browser.

local errors = require("gtrun.base.errors")
local typename = require("torch").typename

local concat, ipairs, setmetatable, tostring, type, unpack =
  table.concat, ipairs, setmetatable, tostring, type, table.unpack

local dok = {}

---@class dok.Parameter
---@field arg? string its name
---@field type? string for the usage text only
---@field help? string
---@field req? boolean
---@field default? any
---@field defaulta? string an earlier parameter, whose value is the default

---@param name string
---@param description? string
---@param example? string
---@param ... dok.Parameter|string a string starts another form of the call
---@return string
function dok.usage(name, description, example, ...)
  local lines = { description and name .. ": " .. description or name }
  for _, parameter in ipairs({ ... }) do
    if type(parameter) == "table" then
      local default = parameter.defaulta or parameter.default
      local note = parameter.req and "required"
        or default ~= nil and "default " .. tostring(default)
        or "optional"
      local label = (parameter.arg and parameter.arg .. ": " or "") .. (parameter.type or "any")
      lines[#lines + 1] = ("  %-28s %s (%s)"):format(label, parameter.help or "", note)
    else
      lines[#lines + 1] = "or"
    end
  end
  lines[#lines + 1] = example
  return concat(lines, "\n")
end

---@param message string
---@param domain? string who complains
function dok.error(message, domain)
  error((domain and "<" .. domain .. "> " or "") .. tostring(message), 2)
end

---Reads a call's arguments, given in order or as one table of names.
---@param arguments any[] `{...}`
---@param name string of the function
---@param description? string
---@param ... dok.Parameter
---@return table values by name and by place, with the text of `dok.usage` as `usage`
---@return any ... the same in order
function dok.unpack(arguments, name, description, ...)
  local parameters, first = { ... }, arguments[1]
  local named = #arguments == 1 and type(first) == "table" and #first == 0 and not typename(first)
  local usage = setmetatable({}, {
    __tostring = function()
      return dok.usage(name, description, nil, unpack(parameters))
    end,
  })
  local values, ordered = { usage = usage }, {}
  for i, parameter in ipairs(parameters) do
    local value = (named and first or arguments)[named and parameter.arg or i]
    if value == nil and parameter.req then
      errors.raise("%s: the argument '%s' is missing\n%s", name, parameter.arg, tostring(usage))
    elseif value == nil and parameter.defaulta then
      value = values[parameter.defaulta]
    elseif value == nil then
      value = parameter.default
    end
    values[parameter.arg or i], values[i], ordered[i] = value, value, value
  end
  return values, unpack(ordered, 1, #parameters)
end

_G.dok = dok
return dok
