-- What losses and layers do differently while they see only one part of a batch, as on one rank of
-- a job or in one replica of a model. gt.dist and nn.DataParallelTable are the callers.

local core = require("gtrun.core")
local torch = require("torch")

local setmetatable = setmetatable

local parts = {}

---What a loss divides by: a number, a function that gives one, or nil if the loss is a sum.
---@alias gt.parts.Divisor number|(fun(): number)|nil

---Set while a job has several ranks. It gives the factor on a loss's gradient that makes the ranks'
---average the gradient of the whole batch.
---@type (fun(input: torch.Tensor, divisor: gt.parts.Divisor): number)?
parts.weigh = nil

-- The golden ratio in 64 bits, whose multiples lie far apart.
local SEED_STEP = 0x9E3779B97F4A7C15

---Until the result is closed, a Cuda device draws numbers that no other part does, however the
---script seeded it. Its count of draws goes on, so a run still repeats and resumes.
---@param part integer from 1
---@param device integer
---@return table closable
function parts.drawApartOn(part, device)
  local seed, calls = core.cuda.counter(device)
  core.cuda.counter(device, seed + (part - 1) * SEED_STEP, calls)
  return setmetatable({}, {
    __close = function()
      core.cuda.counter(device, seed, (select(2, core.cuda.counter(device))))
    end,
  })
end

local own = torch.Generator()

---The same for the CPU. The script's generator moves on by one draw, or by none if nothing was
---drawn, so that ranks with parts of different sizes still shuffle their data alike.
---@param part integer from 1
---@return table closable
function parts.drawApart(part)
  local shared = torch.getRNGState()
  torch.setRNGState(own, shared)
  local seed = torch.random(own)
  local advanced = torch.getRNGState(own)
  torch.manualSeed(own, (seed + part * SEED_STEP) & 0xFFFFFFFF)
  local fresh = torch.getRNGState(own)
  torch.setRNGState(fresh)
  return setmetatable({}, {
    __close = function()
      torch.setRNGState(torch.getRNGState():equal(fresh) and shared or advanced)
    end,
  })
end

return parts
