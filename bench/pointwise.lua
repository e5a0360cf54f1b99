-- Times gt.pointwise ops beside the same formulas built in. Prints a JSON line for each case, with
-- microseconds for a call.
--
--   gtrun bench/pointwise.lua [CLASS [ELEMENTS...]]     by default torch.CudaTensor, 4096 and 2^24

local gt = require("gt")
local json = require("gtrun.base.json")
local kernels = require("gtrun.base.kernels")

local class = arg[1] or "torch.CudaTensor"
local wait = class:find("Cuda") and require("cutorch").synchronize or gt.flush

local sigmoid = gt.pointwise("sigmoid(tensor x)", "1 / (1 + exp(-x))")
local lerp = gt.pointwise("lerp(tensor a, tensor b, number k)", "a + k * (b - a)")
local softplus = gt.pointwise(
  "softplus(tensor x, number beta, number limit)",
  "x * beta > limit ? x : log1p(exp(x * beta)) / beta"
)

---@alias bench.Step fun(out: torch.Tensor, x: torch.Tensor, y: torch.Tensor)

---@type {[1]: string, [2]: bench.Step, [3]: bench.Step}[] a name, the built-in way, and the other
-- stylua: ignore
local CASES = {
  { "sigmoid", function(out, x) out:sigmoid(x) end, function(out, x) sigmoid(out, x) end },
  { "lerp", function(out, x, y) out:lerp(x, y, 0.3) end, function(out, x, y) lerp(out, x, y, 0.3) end },
  { "softplus",
    function(out, x) kernels.softplus(out, x, 2, 20) end,
    function(out, x) softplus(out, x, 2, 20) end },
  { "add, sigmoid, cmul",
    function(out, x, y) out:add(x, y):sigmoid():cmul(y) end,
    function(out, x, y) sigmoid(out, out:add(x, y)):cmul(y) end },
}

---Each call is launched by itself, or it would fuse with the next.
---@param step bench.Step
---@param calls integer
---@param ... torch.Tensor
---@return number microseconds for a call
local function time(step, calls, ...)
  wait()
  local start = torch.tic()
  for _ = 1, calls do
    step(...)
    gt.flush()
  end
  wait()
  return torch.toc(start) / calls * 1e6
end

local KEYS = { "case", "class", "elements", "built_in_us", "pointwise_us", "ratio" }

for _, size in ipairs(arg[2] and { table.unpack(arg, 2) } or { 4096, 1 << 24 }) do
  local count = math.tointeger(tonumber(size))
    or error("expected a count of elements, got " .. size)
  local x = torch.Tensor():type(class):resize(count):normal()
  local out, y = x:clone(), x:clone():normal()
  for _, case in ipairs(CASES) do
    -- The two take turns, and each keeps its best time.
    local builtIn, custom, calls = math.huge, math.huge, count > 1e5 and 10 or 500
    for _ = 1, 15 do
      builtIn = math.min(builtIn, time(case[2], calls, out, x, y))
      custom = math.min(custom, time(case[3], calls, out, x, y))
    end
    local report = { case = case[1], class = class, elements = count }
    for key, value in pairs({
      built_in_us = builtIn,
      pointwise_us = custom,
      ratio = custom / builtIn,
    }) do
      report[key] = math.floor(value * 100 + 0.5) / 100
    end
    print(json.encode(report, { order = KEYS }))
  end
end
