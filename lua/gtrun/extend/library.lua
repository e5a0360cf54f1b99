-- The functions and constants that a gt.pointwise formula may use.

---@class gt.extend.Function
---@field arity integer
---@field spelling string in which %1, %2 and %3 are the arguments, each used once
---@field kind? gt.extend.Kind of the result; by default "real"
---@field keepsKind? boolean whether whole arguments give a whole result

---@type table<string, gt.extend.Function>
local functions = {
  abs = { arity = 1, spelling = "fabs(%1)", keepsKind = true },
  max = { arity = 2, spelling = "fmax(%1, %2)", keepsKind = true },
  min = { arity = 2, spelling = "fmin(%1, %2)", keepsKind = true },
  clamp = { arity = 3, spelling = "fmin(fmax(%1, %2), %3)", keepsKind = true },
  rsqrt = { arity = 1, spelling = "(1 / sqrt(%1))" },
  sigmoid = { arity = 1, spelling = "(1 / (1 + exp(-%1)))" },
  isfinite = { arity = 1, spelling = "(real)!!isfinite(%1)", kind = "truth" },
  isinf = { arity = 1, spelling = "(real)!!isinf(%1)", kind = "truth" },
  isnan = { arity = 1, spelling = "(real)!!isnan(%1)", kind = "truth" },
  signbit = { arity = 1, spelling = "(real)(copysign((real)1, %1) < 0)", kind = "truth" },
}
for arity, names in ipairs({
  [[acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma
  log log10 log1p log2 rint round sin sinh sqrt tan tanh tgamma trunc]],
  "atan2 copysign fdim fmax fmin fmod hypot pow remainder",
  "fma",
}) do
  for name in names:gmatch("%S+") do
    local spelling = ("%s(%s)"):format(name, table.concat({ "%1", "%2", "%3" }, ", ", 1, arity))
    functions[name] = { arity = arity, spelling = spelling }
    functions[name .. "f"] = functions[name]
  end
end
functions.rsqrtf = functions.rsqrt

---@type table<string, string>
local constants = {
  M_E = "2.718281828459045",
  M_LOG2E = "1.4426950408889634",
  M_LOG10E = "0.4342944819032518",
  M_LN2 = "0.6931471805599453",
  M_LN10 = "2.302585092994046",
  M_PI = "3.141592653589793",
  M_PI_2 = "1.5707963267948966",
  M_PI_4 = "0.7853981633974483",
  M_1_PI = "0.3183098861837907",
  M_2_PI = "0.6366197723675814",
  M_2_SQRTPI = "1.1283791670955126",
  M_SQRT2 = "1.4142135623730951",
  M_SQRT1_2 = "0.7071067811865476",
  FLT_EPSILON = "1.1920928955078125e-7",
  FLT_MIN = "1.1754943508222875e-38",
  FLT_MAX = "3.4028234663852886e38",
  DBL_EPSILON = "2.220446049250313e-16",
  INFINITY = "(1.0 / 0.0)",
  NAN = "(0.0 / 0.0)",
}

return { functions = functions, constants = constants }
