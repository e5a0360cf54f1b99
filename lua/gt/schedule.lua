-- gt.schedule: learning rates as functions of the step, which counts from 1. They keep no state, so
-- a resumed run needs only its step. Each takes `rate`, and `warmup`, 0 by default: the number of
-- steps over which it first rises in a straight line from `rate / warmup` to `rate`.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")

local schedule = {}

---@alias gt.schedule.Schedule fun(step: integer): number the rate of a step, counted from 1
---@alias gt.schedule.Decay { rate: number, steps: integer, warmup: integer?, floor: number? }

local STEP = fields.whole(1)

---@param op string
---@param given table
---@param rules table<string, gt.fields.Rule> besides those that every schedule has
---@return table options
local function read(op, given, rules)
  rules.rate, rules.warmup = { fields.amount }, { fields.whole(0), 0 }
  return fields.options(op, given, rules)
end

---@param op string
---@param options { rate: number, warmup: integer }
---@param after gt.schedule.Schedule
---@return gt.schedule.Schedule
local function warmedUp(op, options, after)
  return function(step)
    step = fields.one(op, "the step", STEP, step)
    return step <= options.warmup and options.rate * (step / options.warmup) or after(step)
  end
end

---@param op string
---@param share fun(progress: number): number falls from 1 to 0 as the progress rises from 0 to 1
---@return fun(options: gt.schedule.Decay): gt.schedule.Schedule
local function decay(op, share)
  return function(given)
    local options = read(op, given, { steps = { STEP }, floor = { fields.amount, 0 } })
    local rate, floor, warmup, steps = options.rate, options.floor, options.warmup, options.steps
    if warmup > steps then
      errors.raise("%s: a warm-up of %d steps is longer than all %d", op, warmup, steps)
    elseif floor > rate then
      errors.raise("%s: the floor, %g, is above the rate, %g", op, floor, rate)
    end
    return warmedUp(op, options, function(step)
      return step > steps and floor
        or floor + (rate - floor) * share((step - 1 - warmup) / (steps - warmup))
    end)
  end
end

---`({ rate =, steps =, warmup =, floor = }): gt.schedule.Schedule`
---After the warm-up, falls from `rate` to `floor`, 0 by default, along half a cosine. `steps`
---includes the warm-up. The floor is reached just after the last step, so no step is taken at a
---rate of 0.
schedule.cosine = decay("schedule.cosine", function(progress)
  return (1 + math.cos(math.pi * progress)) / 2
end)

---`({ rate =, steps =, warmup =, floor = }): gt.schedule.Schedule`
---As `gt.schedule.cosine`, along a straight line.
schedule.linear = decay("schedule.linear", function(progress)
  return 1 - progress
end)

---After the warm-up, stays at `rate`.
---@param given { rate: number, warmup: integer? }
---@return gt.schedule.Schedule
function schedule.constant(given)
  local options = read("schedule.constant", given, {})
  return warmedUp("schedule.constant", options, function()
    return options.rate
  end)
end

---Multiplies the rate by `factor`, 0.1 by default, after each of the steps listed in `after`.
---@param given { rate: number, after: integer[], factor: number?, warmup: integer? }
---@return gt.schedule.Schedule
function schedule.staircase(given)
  local rules = { after = { fields.list(STEP) }, factor = { fields.amount, 0.1 } }
  local options = read("schedule.staircase", given, rules)
  return warmedUp("schedule.staircase", options, function(step)
    local rate = options.rate
    for _, last in ipairs(options.after) do
      rate = step > last and rate * options.factor or rate
    end
    return rate
  end)
end

return fields.strictAll("schedule.", schedule)
