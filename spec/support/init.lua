-- What specs share: the devices and types to run on, `assert.all_close`, and running gtrun itself.

local assert = require("luassert")
local core = require("gtrun.core")
local say = require("say")

local support = {}

-- Whether Cuda tensors are on a real GPU. Otherwise they are on two host-backed devices.
support.onGpu = not select(2, core.cuda.count())
support.deviceCount = core.cuda.count()

local KINDS = { "Byte", "Char", "Short", "Int", "Long", "Half", "BFloat16", "Float", "Double" }
local TOLERANCES = { Half = 4e-3, BFloat16 = 3e-2, Float = 2e-5, Double = 1e-10 }

-- Each device and type: "floating" ones (the default), "integer" ones or "all". Without a GPU, the
-- calling block also gets a pending case, so that host-backed runs never pass for GPU ones.
function support.targets(which)
  local targets = {}
  for _, cuda in ipairs({ false, true }) do
    for _, kind in ipairs(KINDS) do
      local floating = TOLERANCES[kind] ~= nil
      if which == "all" or floating == (which ~= "integer") then
        local name = cuda and "Cuda" .. (kind == "Float" and "" or kind) or kind
        local class = torch[name .. "Tensor"]
        targets[#targets + 1] = {
          name = name .. "Tensor" .. (cuda and not support.onGpu and " (host-backed)" or ""),
          type = class.__typename,
          kind = kind,
          cuda = cuda,
          floating = floating,
          tolerance = TOLERANCES[kind] or 0,
          -- From sizes, a table, or a tensor of any class.
          tensor = function(first, ...)
            return torch.isTensor(first) and class():resizeAs(first):copy(first)
              or class(first, ...)
          end,
        }
      end
    end
  end
  if not support.onGpu then
    require("busted").pending("on a GPU")
  end
  return targets
end

local function asDouble(value)
  if torch.isTensor(value) then
    return torch.DoubleTensor():resizeAs(value):copy(value)
  end
  return torch.DoubleTensor(type(value) == "table" and value or { value })
end

local function shapeOf(tensor)
  return table.concat(tensor:size():totable(), "x")
end

-- assert.all_close(expected, actual [, tolerance]): numbers, tables or tensors of one shape. The
-- tolerance is relative to the largest expected magnitude, or to 1 if that is smaller.
local function allClose(_, arguments)
  local expected, actual, tolerance =
    asDouble(arguments[1]), asDouble(arguments[2]), arguments[3] or 0
  local function fail(...)
    arguments[1], arguments.nofmt = string.format(...), { true }
    return false
  end
  if shapeOf(expected) ~= shapeOf(actual) then
    return fail("the size %s, got %s", shapeOf(expected), shapeOf(actual))
  elseif expected:dim() == 0 then
    return true
  end
  local want, got, scale = expected:view(-1):totable(), actual:view(-1):totable(), 1
  for _, value in ipairs(want) do
    scale = math.abs(value) > scale and math.abs(value) < math.huge and math.abs(value) or scale
  end
  for i, value in ipairs(want) do
    local other = got[i]
    if
      not (
        value == other
        or math.abs(value - other) <= tolerance * scale
        or value ~= value and other ~= other
      )
    then
      return fail("%.10g at element %d of %s, got %.10g", value, i, shapeOf(expected), other)
    end
  end
  return true
end

say:set("assertion.all_close.positive", "Expected %s")
say:set("assertion.all_close.negative", "Expected the values to differ")
assert:register(
  "assertion",
  "all_close",
  allClose,
  "assertion.all_close.positive",
  "assertion.all_close.negative"
)

-- Runs gtrun with a shell's worth of arguments. Gives all that it printed, and its exit status.
function support.gtrun(arguments, environment)
  local pipe = io.popen(
    ("unset GTRUN_SPLIT_GPU; %s %q %s 2>&1 </dev/null"):format(
      environment or "",
      _G.GTRUN,
      arguments
    )
  )
  local output = pipe:read("a")
  return output, select(3, pipe:close())
end

-- Quotes text for the shell.
function support.quote(text)
  return "'" .. text:gsub("'", "'\\''") .. "'"
end

return support
