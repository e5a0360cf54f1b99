-- gt.kernel: an op from raw CUDA C, whose parameter list says what it takes. See docs/extending.md.

local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local sources = require("gtrun.extend.source")

---@type table<string, string> a C type, less its sign -> the kind of tensor that holds it
local KINDS = {
  bool = "Byte",
  char = "Char",
  int8_t = "Char",
  short = "Short",
  ["short int"] = "Short",
  int16_t = "Short",
  int = "Int",
  int32_t = "Int",
  long = "Long",
  ["long int"] = "Long",
  ["long long"] = "Long",
  ["long long int"] = "Long",
  int64_t = "Long",
  size_t = "Long",
  gtrun_half = "Half",
  gtrun_bfloat16 = "BFloat16",
  float = "Float",
  double = "Double",
}

local IGNORED = { const = true, volatile = true, signed = true, unsigned = true }
IGNORED.__restrict__, IGNORED.__restrict, IGNORED.__grid_constant__ = true, true, true

---@class gt.kernel.Parameter
---@field name string
---@field kind string as in torch.<kind>Tensor
---@field generic boolean of the template's type, whatever `kind` says
---@field pointer boolean
---@field constant boolean
---@field unsigned boolean
---@field boolean boolean

---@param code string
---@return table<string, string> aliases that typedef and using make
local function findAliases(code)
  local aliases = {}
  for meaning, name in code:gmatch("%f[%w_]typedef%s+([%w_%s]-)%s+([%w_]+)%s*;") do
    aliases[name] = meaning
  end
  for name, meaning in code:gmatch("%f[%w_]using%s+([%w_]+)%s*=([%w_%s]-);") do
    aliases[name] = meaning
  end
  return aliases
end

---@param text string such as "const float *x"
---@param aliases table<string, string>
---@param generic? string the template's parameter
---@return gt.kernel.Parameter? parameter nil if Lua cannot pass it
local function parseParameter(text, aliases, generic)
  text = text:gsub("([%w_]+)%s*%[%s*%]%s*$", "*%1")
  local base, star, name = text:match("^([%w_%s]-)(%*)[%w_%s]-([%w_]+)%s*$")
  if not base then
    base, name = text:match("^([%w_%s]-)%s([%w_]+)%s*$")
  end
  if KINDS[name] then
    return nil
  end
  local seen, words = {}, {}
  for word in (base or ""):gsub("[%w_]+", aliases):gmatch("[%w_]+") do
    seen[word] = true
    words[#words + 1] = not IGNORED[word] and word or nil
  end
  local spelling = #words == 0 and seen.unsigned and "int" or table.concat(words, " ")
  local unsigned = seen.unsigned or spelling == "size_t" or spelling:find("^uint%d") ~= nil
  local kind = KINDS[spelling:gsub("^u(int%d)", "%1")] or spelling == generic and "Float" or nil
  return kind
    and {
      name = name,
      kind = kind == "Char" and unsigned and "Byte" or kind,
      generic = spelling == generic,
      pointer = star ~= nil,
      constant = seen.const == true,
      unsigned = unsigned,
      boolean = spelling == "bool",
    }
end

---@class gt.kernel.Head
---@field name string
---@field list string its parameters
---@field at integer where they start
---@field template? string the template's parameters

---@param code string
---@param wanted? string
---@return gt.kernel.Head
local function findHead(code, wanted)
  local heads, names = {}, {}
  code = code:gsub("__launch_bounds__%s*%b()", function(bounds)
    return (bounds:gsub("%S", " "))
  end)
  for start, name, at, list in code:gmatch("()__global__[%w_%s]-([%w_]+)%s*()(%b())") do
    names[#names + 1] = not heads[name] and name or nil
    local template = code:sub(1, start - 1):match("template%s*<([^<>]*)>[%l%s]*$")
    heads[name] = { name = name, list = list:sub(2, -2), at = at + 1, template = template }
  end
  local head = heads[wanted or #names == 1 and names[1]]
  if #names == 0 then
    errors.raise("gt.kernel: the source has no __global__ function")
  elseif not head then
    errors.raise(
      "gt.kernel: expected the name of a kernel (%s) as argument 2, got %s",
      table.concat(names, ", "),
      tostring(wanted)
    )
  end
  return head
end

---@param source string
---@param code string the same without its comments
---@param head gt.kernel.Head
---@return gt.kernel.Parameter[]
local function parseParameters(source, code, head)
  local function fail(at, message, ...)
    sources.raise(source, head.at + at - 1, ("gt.kernel: %s: " .. message):format(head.name, ...))
  end
  local keyword, generic = (head.template or ""):match("^%s*(%l+)%s+([%w_]+)%s*$")
  local aliases, parameters, deduced = findAliases(code), {}, false
  aliases[generic or ""] = nil
  for at, text in head.list:gmatch("()([^,%s][^,]*)") do
    local parameter = parseParameter(text, aliases, generic)
    if not parameter then
      local half = text:match("%f[%w](half)%f[^%w_]") or text:match("nv_(bfloat16)%f[^%w_]")
      local message = "expected a named number or pointer to numbers, got '%s'%s"
      fail(at, message, text:match("^(.-)%s*$"), half and "; write gtrun_" .. half or "")
    else
      parameters[#parameters + 1] = parameter
      deduced = deduced or parameter.generic and parameter.pointer
    end
  end
  if head.template and not (deduced and (keyword == "class" or keyword == "typename")) then
    fail(1, "a template must have one parameter, the type that one of its pointers points to")
  end
  return parameters
end

---@type table<string, function> an op is never freed, so the same text gives the same one
local made = {}

---Makes an op of a `__global__` function, which is compiled at its first call.
---@param source string CUDA C
---@param name? string of the function, if the source has several
---@return fun(...: table|torch.Tensor|number|boolean): ... op takes an optional launch first
local function kernel(source, name)
  if type(source) ~= "string" or source:find("\0", 1, true) then
    errors.raise("gt.kernel: expected CUDA source as text, got %s", errors.describe(source))
  end
  local key = source .. "\0" .. tostring(name)
  if not made[key] then
    local code, origin = sources.withoutComments(source), sources.find(source)
    local head = findHead(code, name)
    local file = origin.file:gsub('[\\"]', "\\%0"):gsub("%c", " ")
    local placed = ('#line %d "%s"\n%s'):format(origin.line, file, source)
    made[key] = core.kernel(head.name, placed, parseParameters(source, code, head))
  end
  return made[key]
end

return fields.strict("gt.kernel", kernel)
