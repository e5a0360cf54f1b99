-- gt.pointwise: an element-wise op from a C expression. See docs/extending.md.

local compiler = require("gt.extend.compiler")
local core = require("gt.core")
local errors = require("gt.errors")
local translate = require("gt.extend.expression")

-- Those of the built-in loops, so that equal formulas round alike.
local FLAGS = "-std=c11 -ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd"

-- The functions that glibc's libmvec has vector forms of, with their parameters.
local VECTOR_FORMS = { atan2 = "(T, T)", hypot = "(T, T)", pow = "(T, T)" }
for name in
  ([[acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log log10 log1p log2 sin
  sinh tan tanh]]):gmatch("%S+")
do
  VECTOR_FORMS[name] = "(T)"
end

local LIBRARY = [[
/* $flags */
#include <math.h>
#if defined(FAST) && defined(__x86_64__) && !defined(__clang__)
$forms
#define CLONES __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define CLONES
#endif
#include <tgmath.h>
typedef struct { double value; long long whole; } scalar;
#define LOOP(T) \
  static inline __attribute__((always_inline)) T formula_##T($parameters) { typedef T real; $body } \
  CLONES void loop_##T(void *out, const void *const *in, const scalar *k, long long first, int count) { \
    $setup \
    _Pragma("omp simd") for (int i = 0; i < count; i++) ((T *)out)[i] = formula_##T($arguments); \
  }
LOOP(float)
LOOP(double)
]]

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

---@param parameters gt.pointwise.Parameter[]
---@param body string
---@return string source of a library with the loops that src/bind/formula.c loads
local function cpuSource(parameters, body)
  local forms = {}
  for name in body:gmatch("([%w_]+)%(") do
    for _, type in ipairs(VECTOR_FORMS[name] and { "float", "double" } or {}) do
      forms[#forms + 1] = ('__attribute__((simd("notinbranch"))) %s %s%s%s;'):format(
        type,
        name,
        type == "float" and "f" or "",
        VECTOR_FORMS[name]:gsub("T", type)
      )
    end
  end
  return (
    LIBRARY:gsub("%$(%l+)", {
      flags = FLAGS,
      forms = table.concat(forms, "\n"),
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
  )
end

---Where libmvec lacks a function, or the toolchain lacks a feature, plain loops do.
---@param source string
---@return string library its bytes
local function compile(source)
  local input, output = os.tmpname(), os.tmpname()
  assert(assert(io.open(input, "w")):write(source)):close()
  local built, messages
  for _, extra in ipairs({ " -DFAST -lmvec", "" }) do
    local words = { "-x", "c", input, "-o", output }
    for flag in (FLAGS .. extra .. " -s -Wl,-z,defs -lm"):gmatch("%S+") do
      words[#words + 1] = flag
    end
    if not built then
      built, messages = compiler.run(words)
    end
  end
  local file <close> = built and assert(io.open(output, "rb")) or nil
  os.remove(input)
  os.remove(output)
  if not file then
    errors.raise("gt.pointwise needs a C compiler for tensors in host memory: %s", messages)
  end
  return assert(file):read("a")
end

---@type table<string, function> an op is never freed, so the same text gives the same one
local made = {}

---Makes an element-wise op for floating tensors, which fuses with its neighbours.
---@param declaration string such as "softcap(tensor x, number cap)"
---@param formula string such as "cap * tanh(x / cap)"
---@return fun(...: torch.Tensor|number): torch.Tensor op takes an optional result first
return function(declaration, formula)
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
    made[key] = core.formula(op, signature, onGpu, cpuSource(parameters, body), compile)
  end
  return made[key]
end
