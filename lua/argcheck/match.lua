-- Fits the arguments of one call to argcheck's rules.

local env = require("argcheck.env")
local errors = require("gtrun.base.errors")

local ipairs, next, tostring, type = ipairs, next, tostring, type
local concat, format, pack, unpack = table.concat, string.format, table.pack, table.unpack

local stockTest = env.istype

local match = {}

---@class argcheck.Rule
---@field name string
---@field type? string without one, anything but nil
---@field check? fun(value: any): any
---@field default? any
---@field defaulta? string the argument whose value is the default
---@field defaultf? fun(): any
---@field opt? boolean may be nil
---@field help? string
---@field doc? string

---@class argcheck.Rules
---@field [integer] argcheck.Rule
---@field [string] any

---@class argcheck.Variant
---@field rules argcheck.Rules
---@field istype? fun(value: any, wanted: string): boolean the script's own

---@param rule argcheck.Rule
---@return boolean
function match.isOptional(rule)
  return rule.default ~= nil or (rule.defaulta or rule.defaultf or rule.opt) and true or false
end

---@param variant argcheck.Variant
---@param rule argcheck.Rule
---@param value any
---@return any fits
local function fits(variant, rule, value)
  if value == nil then
    return match.isOptional(rule)
  end
  return (not rule.type or (variant.istype or stockTest)(value, rule.type))
    and (not rule.check or rule.check(value))
end

---Gives each argument to the earliest rule that lets the rest fit.
---@param variant argcheck.Variant
---@param arguments table
---@param i integer the next rule
---@param j integer the next argument
---@return any[]? values by rule
local function inOrder(variant, arguments, i, j)
  local rule = variant.rules[i]
  if not rule then
    return j > arguments.n and {} or nil
  end
  local values = j <= arguments.n
    and fits(variant, rule, arguments[j])
    and inOrder(variant, arguments, i + 1, j + 1)
  if values then
    values[i] = arguments[j]
    return values
  end
  return match.isOptional(rule) and inOrder(variant, arguments, i + 1, j) or nil
end

---@param variant argcheck.Variant
---@param arguments table
---@return any[]? values by rule
---@return string? problem if this looks like a call by name
local function byName(variant, arguments)
  local rules, values, known = variant.rules, {}, {}
  local isMethod = arguments.n == 2 and rules[1] and rules[1].name == "self"
  local named = arguments[arguments.n]
  if env.type(named) ~= "table" or not (isMethod or arguments.n == 1) then
    return nil
  end
  for _, rule in ipairs(rules) do
    known[rule.name] = true
  end
  for key in next, named do
    if not known[key] then
      return nil, type(key) == "string" and format("there is no argument '%s'", key) or nil
    end
  end
  for i, rule in ipairs(rules) do
    values[i] = i == 1 and isMethod and arguments[1] or named[rule.name]
    if not fits(variant, rule, values[i]) then
      return nil,
        format(
          "'%s' cannot be %s",
          rule.name,
          values[i] == nil and "missing" or "this " .. env.type(values[i])
        )
    end
  end
  return values
end

---@param rules argcheck.Rules
---@param values any[]
---@return any ...
local function deliver(rules, values)
  local named = {}
  for i, rule in ipairs(rules) do
    if values[i] == nil and rule.defaultf then
      values[i] = rule.defaultf()
    elseif values[i] == nil and rule.defaulta then
      values[i] = named[rule.defaulta]
    elseif values[i] == nil then
      values[i] = rule.default
    end
    named[rule.name] = values[i]
  end
  local count = #rules
  if rules.pack and rules[1] and rules[1].name == "self" then
    values, count, named.self = { values[1], named }, 2, nil
  elseif rules.pack then
    values, count = { named }, 1
  end
  if rules.call then
    return rules.call(unpack(values, 1, count))
  end
  return unpack(values, 1, count)
end

---@param rules argcheck.Rules
---@return string
function match.usage(rules)
  local help = rules.help or rules.doc
  local lines = { help and (help:gsub("[ \t]*@ARG[PT]", "")) } -- the arguments always follow
  lines[#lines + 1] = "arguments:"
  for _, rule in ipairs(rules) do
    local text = rule.name .. (rule.type and " = " .. rule.type or "")
    text = format(
      "  %-24s %s",
      match.isOptional(rule) and "[" .. text .. "]" or text,
      rule.help or rule.doc or ""
    )
    local default = rule.defaulta or rule.default ~= nil and tostring(rule.default)
    lines[#lines + 1] = (default and format("%s (default %s)", text, default) or text):gsub(
      " +$",
      ""
    )
  end
  return concat(lines, "\n")
end

---@param variants argcheck.Variant[] the newest first
---@param arguments table
---@return argcheck.Variant? variant
---@return any values by rule; or what is wrong, if that is known
local function choose(variants, arguments)
  for _, variant in ipairs(variants) do
    local values = not variant.rules.noordered and inOrder(variant, arguments, 1, 1)
    if values then
      return variant, values
    end
  end
  local reason
  for _, variant in ipairs(variants) do
    if not variant.rules.nonamed then
      local values, problem = byName(variant, arguments)
      if values then
        return variant, values
      end
      reason = reason or problem
    end
  end
  return nil, reason
end

---@param variants argcheck.Variant[] the newest first
---@param ... any
---@return any ...
function match.run(variants, ...)
  local arguments, quiet = pack(...), variants[1].rules.quiet
  local variant, result = choose(variants, arguments)
  if variant and quiet then
    return true, deliver(variant.rules, result)
  elseif variant then
    return deliver(variant.rules, result)
  end
  local types, usages = {}, {}
  for i = 1, arguments.n do
    types[i] = env.type(arguments[i])
  end
  for i, each in ipairs(variants) do
    usages[#variants + 1 - i] = match.usage(each.rules)
  end
  local help = concat(usages, "\nor\n")
  if quiet then
    return false, help
  end
  errors.raise("invalid arguments: %s\n%s", result or format("got (%s)", concat(types, ", ")), help)
end

return match
