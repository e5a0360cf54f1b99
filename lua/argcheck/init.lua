-- The argcheck package: makes a function that checks its arguments against a list of rules.

local doc = require("argcheck.doc")
local env = require("argcheck.env")
local errors = require("gtrun.base.errors")
local match = require("argcheck.match")

local ipairs, move, setmetatable, type = ipairs, table.move, setmetatable, type

local stockTest = env.istype

---@type table<function, argcheck.Variant[]> what each checker accepts
local accepted = setmetatable({}, { __mode = "k" })

---@param rules any
local function checkRules(rules)
  if type(rules) ~= "table" then
    errors.raise("argcheck: expected a table of rules, got %s", errors.describe(rules))
  elseif rules.nonamed and rules.noordered then
    errors.raise("argcheck: nonamed and noordered together leave no way to call the function")
  end
  local earlier = {}
  for i, rule in ipairs(rules) do
    if type(rule) ~= "table" or type(rule.name) ~= "string" then
      errors.raise("argcheck: rule %d must be a table with a name", i)
    elseif rule.type ~= nil and type(rule.type) ~= "string" then
      errors.raise("argcheck: the type of '%s' must be a string", rule.name)
    elseif rule.defaulta and not earlier[rule.defaulta] then
      errors.raise("argcheck: the defaulta of '%s' must name an earlier rule", rule.name)
    end
    earlier[rule.name] = true
  end
end

---Whether some list of arguments fits both lists of rules, from the given places on.
---@param a argcheck.Rule[]
---@param b argcheck.Rule[]
---@param i integer
---@param j integer
---@param tried table<string, boolean>
---@return boolean
local function overlap(a, b, i, j, tried)
  local left, right, key = a[i], b[j], i .. " " .. j
  if not (left or right) then
    return true
  elseif tried[key] then
    return false
  end
  tried[key] = true
  local alike = left and right and left.type == right.type and left.check == right.check
  return alike and overlap(a, b, i + 1, j + 1, tried)
    or left and match.isOptional(left) and overlap(a, b, i + 1, j, tried)
    or right and match.isOptional(right) and overlap(a, b, i, j + 1, tried)
    or false
end

---@param rules argcheck.Rules
---@return function checker
return function(rules)
  checkRules(rules)
  local base = rules.overload or rules.chain
  local older = base and accepted[base] or {}
  if base and not accepted[base] then
    errors.raise("argcheck: overload must be a function that argcheck made")
  end
  for _, variant in ipairs(older) do
    local ordered = not (rules.noordered or variant.rules.noordered)
    if ordered and not rules.force and overlap(rules, variant.rules, 1, 1, {}) then
      errors.raise(
        "argcheck: the rules are ambiguous with those they overload; force = true lets the new ones win"
      )
    end
  end
  if doc.isRecording() and (rules.help or rules.doc) then
    doc(match.usage(rules))
  end
  local newest = { rules = rules, istype = env.istype ~= stockTest and env.istype or nil }
  local variants = move(older, 1, #older, 2, { newest })
  -- Holds only the rules, so that it can be saved or sent to a thread.
  local function checker(...)
    return require("argcheck.match").run(variants, ...)
  end
  accepted[checker] = variants
  return checker
end
