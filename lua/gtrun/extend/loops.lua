-- The CPU's loops for a gt.pointwise formula: their source, and compiling it.

local compiler = require("gtrun.extend.compiler")
local errors = require("gtrun.base.errors")

local loops = {}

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

---@param parts {body: string, parameters: string, setup: string, arguments: string} of LIBRARY
---@return string source of a library with the loops that src/bind/formula.c loads
function loops.source(parts)
  local forms = {}
  for name in parts.body:gmatch("([%w_]+)%(") do
    for _, type in ipairs(VECTOR_FORMS[name] and { "float", "double" } or {}) do
      forms[#forms + 1] = ('__attribute__((simd("notinbranch"))) %s %s%s%s;'):format(
        type,
        name,
        type == "float" and "f" or "",
        VECTOR_FORMS[name]:gsub("T", type)
      )
    end
  end
  local fields = setmetatable(
    { flags = FLAGS, forms = table.concat(forms, "\n") },
    { __index = parts }
  )
  return (LIBRARY:gsub("%$(%l+)", fields))
end

---Where libmvec lacks a function, or the toolchain lacks a feature, plain loops do.
---@param source string
---@return string library its bytes
function loops.compile(source)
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

return loops
