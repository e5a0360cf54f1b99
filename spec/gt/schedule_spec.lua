local refuses = require("spec.support.refuses")
local schedule = require("gt").schedule
require("spec.support")

local function rates(rateAt, steps)
  local list = {}
  for step = 1, steps do
    list[step] = rateAt(step)
  end
  return list
end

describe("gt.schedule", function()
  it("warms up, follows a cosine and then stays at the floor", function()
    local rateAt = schedule.cosine({ rate = 5, floor = 1, warmup = 2, steps = 5 })
    assert.all_close({ 2.5, 5, 5, 4, 2, 1, 1 }, rates(rateAt, 7), 1e-12)
  end)

  it("falls along a line, and wastes no step at a rate of 0", function()
    assert.same({ 4, 3, 2, 1, 0 }, rates(schedule.linear({ rate = 4, steps = 4 }), 5))
  end)

  it("may be all warm-up", function()
    assert.same({ 1, 2, 0 }, rates(schedule.cosine({ rate = 2, steps = 2, warmup = 2 }), 3))
    assert.same({ 1, 2, 2 }, rates(schedule.constant({ rate = 2, warmup = 2 }), 3))
  end)

  it("drops after the listed steps", function()
    local rateAt = schedule.staircase({ rate = 8, after = { 2, 3 }, factor = 0.5 })
    assert.same({ 8, 8, 4, 2, 2 }, rates(rateAt, 5))
  end)

  it("names a wrong option or step", function()
    refuses("expected rate to be a finite number from 0, got nil", schedule.cosine, { steps = 1 })
    refuses(
      "expected steps to be a whole number from 1",
      schedule.linear,
      { rate = 1, steps = 0.5 }
    )
    refuses("unknown option 'warmUp'; the options are", schedule.constant, { rate = 1, warmUp = 1 })
    refuses("longer than all 2", schedule.cosine, { rate = 1, steps = 2, warmup = 3 })
    refuses("the floor, 2, is above", schedule.cosine, { rate = 1, steps = 2, floor = 2 })
    refuses("expected after to be a list", schedule.staircase, { rate = 1, after = 3 })
    refuses("the step to be a whole number from 1, got 0", schedule.constant({ rate = 1 }), 0)
  end)
end)
