-- gt.pointwise: an element-wise op from a C expression. See docs/extending.md.

local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local strict = require("gtrun.base.fields").strict
local loops = require("gtrun.extend.loops")
local translate = require("gtrun.extend.formula")

---@class gt.pointwise.Parameter
---@field name string
---@field tensor boolean
---@field index integer from 0, among the tensors or among the numbers

---@param declaration string
---@return string name
---@return gt.pointwise.Parameter[]
local function parseDeclaration(declaration)
  local op, list = declaration:match("^%s*([%a_][%w_]*)%s*%((.*)%)%s*$")
  local parameters, counts, seen = {}, { tensor = 0, number = 0 }, {}
  for entry in ((list or "") .. ","):gmatch("(.-),") do
    local kind, name = entry:match("^%s*(%l+)%s+([%a_][%w_]*)%s*$")
    if not counts[kind] then
      errors.raise(
        "gt.pointwise: expected a declaration such as 'scale(tensor x, number k)', got '%s'",
        declaration
      )
    elseif seen[name] then
      errors.raise("gt.pointwise: %s: two parameters are named %s", op, name)
    end
    parameters[#parameters + 1] = { name = name, tensor = kind == "tensor", index = counts[kind] }
    counts[kind], seen[name] = counts[kind] + 1, true
  end
  return op, parameters
end

---@param parameters gt.pointwise.Parameter[]
---@param separator string
---@param tensor string in which $name, $index and $letter are a tensor parameter's
---@param number? string likewise; by default the same
---@return string
local function join(parameters, separator, tensor, number)
  local parts = {}
  for i, parameter in ipairs(parameters) do
    local index = parameter.index
    local fields = { name = parameter.name, index = index, letter = string.char(97 + index % 26) }
    parts[i] = (parameter.tensor and tensor or number or tensor):gsub("%$(%l+)", fields)
  end
  return table.concat(parts, separator)
end

---@type table<string, function> an op is never freed, so the same text gives the same one
local made = {}

---Makes an element-wise op for floating tensors, which fuses with its neighbours.
---@param declaration string such as "softcap(tensor x, number cap)"
---@param formula string such as "cap * tanh(x / cap)"
---@return fun(...: torch.Tensor|number): torch.Tensor op takes an optional result first
local function pointwise(declaration, formula)
  if type(declaration) ~= "string" or type(formula) ~= "string" then
    errors.raise(
      "gt.pointwise: expected two strings, a declaration and a formula, got %s and %s",
      errors.describe(declaration),
      errors.describe(formula)
    )
  end
  local key = declaration .. "\0" .. formula
  if not made[key] then
    local op, parameters = parseDeclaration(declaration)
    local names = {}
    for i, parameter in ipairs(parameters) do
      names[i] = parameter.name
    end
    local body = translate(op, formula, names)
    -- In terms of the operands of kernels/pointwise.def.
    local onGpu = ("[](%s) -> real { %s }(%s)"):format(
      join(parameters, ", ", "real v_$name"),
      body,
      join(parameters, ", ", "$letter", "k$index")
    )
    local signature = join(parameters, "", "T", "n")
    local onCpu = loops.source({
      body = body,
      parameters = join(parameters, ", ", "T v_$name"),
      setup = join(
        parameters,
        " ",
        "const T *t$index = in[$index];",
        "T k$index = k[$index].value;"
      ),
      arguments = join(parameters, ", ", "t$index[i]", "k$index"),
    })
    made[key] = core.formula(op, signature, onGpu, onCpu, loops.compile)
  end
  return made[key]
end

return strict("gt.pointwise", pointwise)
