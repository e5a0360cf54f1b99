-- Checks a table of named values, such as a function's options or a model's config.json.

local errors = require("gtrun.base.errors")

local getinfo, huge, tointeger = debug.getinfo, math.huge, math.tointeger
local next, select = next, select

local fields = {}

---@class gt.fields.Kind
---@field expected string for messages
---@field accept fun(value: any): any gives the value to use, or nil to refuse it

local LONGEST_SHOWN = 8

---@param value any
---@return string
local function showOne(value)
  local kind = type(value)
  return kind == "string" and "'" .. value .. "'"
    or (kind == "number" or kind == "boolean") and tostring(value)
    or errors.describe(value)
end

---Spells out a short list, as the fault is usually in one of its entries.
---@param value any
---@return string
function fields.show(value)
  if type(value) ~= "table" or getmetatable(value) or #value == 0 or #value > LONGEST_SHOWN then
    return showOne(value)
  end
  local shown = {}
  for i = 1, #value do
    shown[i] = showOne(value[i])
  end
  return "{" .. table.concat(shown, ", ") .. "}"
end

---@param expected string
---@param test fun(value: any): any
---@return gt.fields.Kind
function fields.kind(expected, test)
  return {
    expected = expected,
    accept = function(value)
      if test(value) then
        return value
      end
    end,
  }
end

---@param least? integer
---@return gt.fields.Kind
function fields.whole(least)
  return {
    expected = least and ("a whole number from %d"):format(least) or "a whole number",
    accept = function(value)
      return type(value) == "number" and value >= (least or -huge) and tointeger(value) or nil
    end,
  }
end

---@param first gt.fields.Kind
---@param second gt.fields.Kind
---@return gt.fields.Kind
function fields.either(first, second)
  return {
    expected = first.expected .. ", or " .. second.expected,
    accept = function(value)
      local accepted = first.accept(value)
      if accepted == nil then
        return second.accept(value)
      end
      return accepted
    end,
  }
end

---@param kind gt.fields.Kind
---@param length? integer by default any
---@return gt.fields.Kind
function fields.list(kind, length)
  return {
    expected = ("a list%s, each %s"):format(length and " of " .. length or "", kind.expected),
    accept = function(list)
      if type(list) ~= "table" or #list ~= (length or #list) or #list == 0 and next(list) then
        return nil
      end
      local accepted = {}
      for i = 1, #list do
        accepted[i] = kind.accept(list[i])
        if accepted[i] == nil then
          return nil
        end
      end
      return accepted
    end,
  }
end

---@param ... string|boolean|number
---@return gt.fields.Kind
function fields.oneOf(...)
  local allowed, names = {}, {}
  for i, value in ipairs({ ... }) do
    allowed[value], names[i] = true, fields.show(value)
  end
  return fields.kind(table.concat(names, " or "), function(value)
    return allowed[value]
  end)
end

fields.flag = fields.oneOf(true, false)

---@param kind gt.fields.Kind
---@return gt.fields.Rule rule for a value that may be false, and is so by default
function fields.orFalse(kind)
  return { fields.either(kind, fields.oneOf(false)), false }
end

fields.text = fields.kind("a string", function(value)
  return type(value) == "string"
end)

fields.table = fields.kind("a table", function(value)
  return type(value) == "table"
end)

fields.callback = fields.kind("a function", function(value)
  return type(value) == "function"
end)

fields.finite = fields.kind("a finite number", function(value)
  return type(value) == "number" and -huge < value and value < huge
end)

fields.amount = fields.kind("a finite number from 0", function(value)
  return type(value) == "number" and 0 <= value and value < huge
end)

fields.positive = fields.kind("a finite number above 0", function(value)
  return type(value) == "number" and 0 < value and value < huge
end)

---@param place string starts the message: a function's name, or a file's
---@param name string
---@param kind gt.fields.Kind
---@param value any
---@return any value
function fields.one(place, name, kind, value)
  local accepted = kind.accept(value)
  if accepted == nil then
    errors.raise("%s: expected %s to be %s, got %s", place, name, kind.expected, fields.show(value))
  end
  return accepted
end

---@param place string
---@param name string of an environment variable
---@param kind gt.fields.Kind of a number
---@param default number
---@return any value
function fields.environment(place, name, kind, default)
  local text = os.getenv(name)
  return fields.one(place, name, kind, tonumber(text) or text or default)
end

---A kind, and the default. Without one the value must be given, unless the rule is `optional`.
---@alias gt.fields.Rule { [1]: gt.fields.Kind, [2]: any, optional: boolean? }

---Takes the values that have a rule, and ignores the others.
---@param place string
---@param given table
---@param rules table<string, gt.fields.Rule>
---@return table values
function fields.pick(place, given, rules)
  local values, names = {}, {}
  for name in pairs(rules) do
    names[#names + 1] = name
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local rule = rules[name]
    if given[name] == nil and (rule[2] ~= nil or rule.optional) then
      values[name] = rule[2]
    else
      values[name] = fields.one(place, name, rule[1], given[name])
    end
  end
  return values
end

---As `pick`, but a name with no rule is an error.
---@param place string
---@param given? table
---@param rules table<string, gt.fields.Rule>
---@return table values
function fields.options(place, given, rules)
  given = given == nil and {} or fields.one(place, "the options", fields.table, given)
  for name in pairs(given) do
    if not rules[name] then
      local known = require("pl.tablex").keys(rules)
      table.sort(known)
      local message = "%s: unknown option %s; the options are %s"
      errors.raise(message, place, fields.show(name), table.concat(known, ", "))
    end
  end
  return fields.pick(place, given, rules)
end

---Refuses arguments past the first `count`, such as options that a function does not have.
---@param place string
---@param count integer
---@param ... any all the arguments
function fields.atMost(place, count, ...)
  for position = count + 1, select("#", ...) do
    local value = select(position, ...)
    if value ~= nil then
      errors.raise("%s: got an argument that it does not take, %s", place, fields.show(value))
    end
  end
end

---Makes a function refuse arguments past its parameters.
---@generic F: function
---@param place string
---@param call F
---@param count? integer needed for a function in C; one with `...` is otherwise left as it is
---@return F
function fields.strict(place, call, count)
  local shape = getinfo(call, "u")
  count = count or not shape.isvararg and shape.nparams or nil
  return count and function(...)
    fields.atMost(place, count, ...)
    return call(...)
  end or call
end

---Makes each function of a package, or each method of a class, `strict`. Metamethods are left alone.
---@generic T: table
---@param prefix string comes before the function's name in a message
---@param package T
---@return T package
function fields.strictAll(prefix, package)
  for name, call in next, package do
    if type(call) == "function" and not name:find("^__") then
      package[name] = fields.strict(prefix .. name, call)
    end
  end
  return package
end

return fields
