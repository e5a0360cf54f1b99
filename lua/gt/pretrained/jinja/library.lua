-- The filters, tests, methods and functions that a template may call. Each takes its arguments in
-- order; those that may also be given by name are listed in `library.NAMES`.

local json = require("gtrun.base.json")
local parts = require("gt.pretrained.tokenizing.parts")
local tablex = require("pl.tablex")
local values = require("gt.pretrained.jinja.values")

local NONE, isTrue, items, kindOf, text =
  json.null, values.isTrue, values.items, values.kind, values.text

local library = {}

---@type table<function, string[]> the names of a function's parameters, after the value it acts on
library.NAMES = setmetatable({}, { __mode = "k" })

---@param names string
---@param call function
---@return function call
local function naming(names, call)
  library.NAMES[call] = require("pl.utils").split(names)
  return call
end

local LONGEST_RANGE = 100000

-- What Python's strip and split take for white space.
local SPACES = "\t\n\v\f\r\x1c\x1d\x1e\x1f \u{85}\u{a0}\u{1680}\u{2028}\u{2029}\u{202f}\u{205f}\u{3000}"
  .. utf8.char(table.unpack(tablex.range(0x2000, 0x200a)))

---@param left boolean
---@param right boolean
---@return fun(value: any, characters: string?): string
local function stripping(left, right)
  return function(value, characters)
    local all = items(text(value))
    local strip = tablex.makeset(items(characters ~= NONE and characters or SPACES))
    local first, last = 1, #all
    while left and strip[all[first]] do
      first = first + 1
    end
    while right and strip[all[last]] do
      last = last - 1
    end
    return table.concat(all, "", first, last)
  end
end

---@param value string
---@param separator? string by default any run of white space
---@param most? integer cuts
---@return string[]
local function split(value, separator, most)
  local pieces, at, plain = {}, 1, separator ~= nil and separator ~= NONE
  value = plain and value or value:gsub("^%s+", "")
  while #pieces ~= most do
    local first, last = value:find(plain and separator or "%s+", at, plain)
    if not first then
      break
    elseif last < first then
      values.fail("cannot split at an empty text")
    end
    pieces[#pieces + 1], at = value:sub(at, first - 1), last + 1
  end
  pieces[#pieces + 1] = (plain or at <= #value) and value:sub(at) or nil
  return pieces
end

---@param value any
---@return string
local function lower(value)
  value = text(value)
  return value:find("[\x80-\xff]") and parts.native().lower(value) or value:lower()
end

---@param value any
---@return string
local function upper(value)
  if text(value):find("[\x80-\xff]") then
    values.fail("capitals of other letters than ASCII's are not implemented")
  end
  return text(value):upper()
end

---@param atEnd boolean
---@return fun(value: string, affix: string|string[]): boolean
local function hasAffix(atEnd)
  return function(value, affixes)
    for _, affix in ipairs(type(affixes) == "table" and affixes or { affixes }) do
      local start = atEnd and #value - #values.expect("string", affix) + 1 or 1
      if start >= 1 and value:sub(start, start + #affix - 1) == affix then
        return true
      end
    end
    return false
  end
end

---@type table<string, function>
local ofText = {
  strip = stripping(true, true),
  lstrip = stripping(true, false),
  rstrip = stripping(false, true),
  startswith = hasAffix(false),
  endswith = hasAffix(true),
  split = naming("sep maxsplit", split),
  lower = lower,
  upper = upper,
}

function ofText.capitalize(value)
  local first, rest = text(value):match("^(.?)(.*)$")
  return upper(first) .. lower(rest)
end

function ofText.title(value)
  return (text(value):gsub("[%a\x80-\xff]+", ofText.capitalize))
end

function ofText.replace(value, old, new, most)
  return table.concat(split(text(value), text(old), most), text(new))
end

function ofText.join(separator, list)
  return table.concat(tablex.imap(text, items(list)), separator)
end

function ofText.find(value, part)
  local at = value:find(values.expect("string", part), 1, true)
  return at and #items(value:sub(1, at - 1)) or -1
end

---@type table<string, function>
local ofDict = { keys = items }

function ofDict.items(dict)
  return tablex.imap(function(key)
    return { key, dict[key] }
  end, items(dict))
end

function ofDict.values(dict)
  return tablex.index_by(dict, items(dict))
end

function ofDict.get(dict, key, default)
  return values.held(dict[key] == nil and values.held(default) or dict[key])
end

---@param value any
---@param name any
---@return function? method
function library.method(value, name)
  local isDict = type(value) == "table" and value[1] == nil
  return type(value) == "string" and ofText[name] or isDict and ofDict[name] or nil
end

---@type table<string, fun(value: any, other: any): boolean>
local tests = { eq = values.equal, sameas = rawequal }
library.tests = tests

for name, kinds in pairs({
  defined = "none dict list string number boolean function",
  undefined = "undefined",
  none = "none",
  string = "string",
  boolean = "boolean",
  number = "number boolean",
  mapping = "dict",
  callable = "function",
  iterable = "undefined dict list string",
  sequence = "undefined dict list string",
}) do
  tests[name] = function(value)
    return kinds:find(kindOf(value), 1, true) ~= nil
  end
end

-- stylua: ignore start
tests["true"] = function(value) return value == true end
tests["false"] = function(value) return value == false end
tests["in"] = function(value, container) return values.contains(container, value) end
function tests.ne(a, b) return not values.equal(a, b) end
function tests.lt(a, b) return a < b end
function tests.le(a, b) return a <= b end
function tests.gt(a, b) return a > b end
function tests.ge(a, b) return a >= b end
function tests.integer(value) return type(value) == "number" and math.type(value) == "integer" end
function tests.float(value) return type(value) == "number" and math.type(value) == "float" end
function tests.divisibleby(value, by) return values.expect("number", value) % by == 0 end
function tests.even(value) return tests.divisibleby(value, 2) end
function tests.odd(value) return not tests.even(value) end
-- stylua: ignore end
for alias, name in ("equalto eq == eq != ne < lt <= le > gt >= ge"):gmatch("(%S+) (%S+)") do
  tests[alias] = tests[name]
end

---@param group "tests"|"filters"
---@param name any
---@return any function
function library.find(group, name)
  return library[group][name]
    or values.fail("the %s %s is not implemented", group:sub(1, -2), values.show(name))
end

---@param value any
---@param path? any keys with dots between them
---@return any
local function attribute(value, path)
  for key in text(path):gmatch("[^.]+") do
    value = values.item(value, math.tointeger(tonumber(key)) or key)
  end
  return value
end

---@param wanted boolean
---@return fun(list: any, path: any, test: string?, ...): any[]
local function selecting(wanted)
  return function(list, path, test, ...)
    local passes, chosen = test and library.find("tests", test) or isTrue, {}
    for _, item in ipairs(isTrue(list) and items(list) or {}) do
      if passes(attribute(item, path), ...) == wanted then
        chosen[#chosen + 1] = item
      end
    end
    return chosen
  end
end

---@type table<string, function>
local filters = {
  string = text,
  safe = text,
  trim = ofText.strip,
  lower = lower,
  upper = upper,
  capitalize = ofText.capitalize,
  title = ofText.title,
  replace = ofText.replace,
  items = ofDict.items,
  list = items,
  selectattr = selecting(true),
  rejectattr = selecting(false),
}
library.filters = filters

-- stylua: ignore start
function filters.length(value) return #items(value) end
function filters.first(value) return items(value)[1] end
function filters.last(value) return items(value)[#items(value)] end
function filters.reverse(value) return values.slice(value, nil, nil, -1) end
function filters.abs(value) return math.abs(values.expect("number", value)) end
function filters.float(value) return (tonumber(value) or 0) + 0.0 end
function filters.int(value) return math.tointeger((math.modf(tonumber(value) or 0))) or 0 end
function filters.select(list, ...) return filters.selectattr(list, nil, ...) end
function filters.reject(list, ...) return filters.rejectattr(list, nil, ...) end
-- stylua: ignore end

filters.default = naming("default_value boolean", function(value, default, ifFalse)
  if value == nil or isTrue(ifFalse) and not isTrue(value) then
    return default == nil and "" or default
  end
  return value
end)
filters.count, filters.d = filters.length, filters.default

filters.map = naming("filter argument attribute", function(list, filter, argument, path)
  local change = filter and library.find("filters", filter) or attribute
  return tablex.imap(function(item)
    return values.held(change(item, filter and argument or path))
  end, items(list))
end)

filters.join = naming("d attribute", function(list, separator, path)
  return ofText.join(text(separator), filters.map(list, nil, nil, path))
end)

function filters.unique(list)
  local distinct = {}
  for _, item in ipairs(items(list)) do
    if not values.contains(distinct, item) then
      distinct[#distinct + 1] = item
    end
  end
  return distinct
end

filters.sort = naming("reverse case_sensitive attribute", function(list, reverse, cased, path)
  local all, keys = items(list), filters.map(list, nil, nil, path)
  for i, key in ipairs(keys) do
    keys[i] = type(key) == "string" and not isTrue(cased) and lower(key) or key
  end
  local order = tablex.range(1, #all)
  table.sort(order, function(a, b)
    return keys[a] == keys[b] and a < b
      or keys[a] ~= keys[b] and (keys[a] < keys[b]) ~= isTrue(reverse)
  end)
  return tablex.index_by(all, order)
end)

function filters.dictsort(dict)
  return filters.sort(ofDict.items(dict), false, false, 0)
end

filters.indent = naming("width first", function(value, width, first)
  local margin = type(width) == "string" and width or (" "):rep(width or 4)
  local lines = text(value):gsub("\n%f[^\n\0]", function()
    return "\n" .. margin
  end)
  return isTrue(first) and margin .. lines or lines
end)

filters.tojson = naming("ensure_ascii indent separators", function(value, ascii, indent, separators)
  indent = type(indent) == "number" and (" "):rep(indent) or indent ~= NONE and indent or nil
  separators = isTrue(separators) and separators or { indent and "," or ", ", ": " }
  local style =
    { indent = indent, comma = separators[1], colon = separators[2], order = values.USUAL_ORDER }
  local encoded = json.encode(value, style)
  return not isTrue(ascii) and encoded
    or encoded:gsub("[\xc2-\xf4][\x80-\xbf]*", function(character)
      local code = utf8.codepoint(character)
      local high, low = 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff)
      return code > 0xffff and ("\\u%04x\\u%04x"):format(high, low) or ("\\u%04x"):format(code)
    end)
end)

---@type table<string, function>
library.functions = {}

---Takes its arguments by name, as one dict.
---@param named? table
---@return table
function library.functions.namespace(named)
  return named or values.newDict()
end
library.functions.dict = library.functions.namespace

function library.functions.range(first, last, step)
  first, last, step = last and first or 0, last or first, step or 1
  local list = {}
  for i = first, last + (step > 0 and -1 or 1), step do
    list[#list + 1] = #list < LONGEST_RANGE and i
      or values.fail("a range may have at most %d numbers", LONGEST_RANGE)
  end
  return list
end

function library.functions.raise_exception(message)
  values.fail("%s", text(message))
end

function library.functions.strftime_now(format)
  return os.date(values.expect("string", format))
end

return library
