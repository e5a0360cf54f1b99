-- Seeded random programs, which must give the same values with the queue, fusion, replay and hidden
-- layout on as with them off, and as on the CPU. GT_SPEC_SEEDS=N runs N programs in each file.

local Machine = require("spec.queue.machine")
local assert = require("luassert")
local busted = require("busted")
local core = require("gtrun.core")
local gt = require("gt")
local support = require("spec.support")

local programs = {}

local TURNS, LARGE = 4, core.large()

local function switch(bits)
  gt.setQueue(bits & 1 ~= 0)
  gt.setFusion(bits & 2 ~= 0)
  gt.setReplay(bits & 4 ~= 0)
  gt.setLayout(bits & 8 ~= 0)
end

-- Gives all that the program has read, and all that it leaves behind.
local function run(seed, class, drawing, batch, steps)
  torch.manualSeed(seed)
  local machine = Machine.new(class, batch)
  machine.drawing = drawing
  for turn = 1, TURNS do
    machine:begin(seed, turn)
    for number = 1, steps.length do
      local step = machine:pick(steps)
      machine.step = ("turn %d, step %d (%s)"):format(turn, number, step.name)
      step.run(machine)
    end
    core.cuda.wait_all()
    core.cuda.set_stream(0)
  end
  machine.step = "the end"
  for _, list in ipairs({
    machine.recent,
    machine.arenas,
    { machine.parameters, machine.gradients },
  }) do
    for _, t in ipairs(list) do
      machine:observe(t)
    end
  end
  return machine.log
end

local function compare(expected, actual, how)
  assert.equal(#expected, #actual)
  for i, entry in ipairs(expected) do
    local gap = entry.value:dist(actual[i].value, math.huge)
    local allowed = entry.inexact and 0.01 * math.max(1, entry.value:norm(math.huge)) or 0
    if gap ~= gap or gap > allowed then
      error(("with %s, a value read at %s is off by %g"):format(how, entry.step, gap), 0)
    end
  end
end

-- `kind` is Half, Float or Double. Half stays exact only with a batch of 2.
function programs.describe(kind, batch, count, steps)
  steps = steps or require("spec.queue.steps")
  local host, device =
    torch[kind .. "Tensor"], torch[("Cuda%sTensor"):format(kind == "Float" and "" or kind)]
  count = tonumber(os.getenv("GT_SPEC_SEEDS")) or support.onGpu and 3 or count
  busted.describe(("a random program on %d %s images"):format(batch, kind), function()
    busted.after_each(function()
      switch(15)
    end)
    if not support.onGpu then
      busted.pending("on a GPU")
    end
    local replays = gt.counts().replayedSegments
    for seed = 1000 * batch + 1, 1000 * batch + count do
      busted.it("gives one answer for seed " .. seed, function()
        core.large(seed % 2 == 1 and 16 or LARGE) -- so that small results are left as recipes
        local expected = run(seed, host, device, batch, steps)
        compare(expected, run(seed, device, device, batch, steps), "everything on")
        switch(0)
        compare(expected, run(seed, device, device, batch, steps), "everything off")
        if not support.onGpu then
          switch(seed % 14 + 1)
          compare(expected, run(seed, device, device, batch, steps), "some switches off")
        end
      end)
    end
    if not steps.temporaries then -- or replay depends on whether the allocator repeats itself
      busted.it("is replayed", function()
        assert.is_true(gt.counts().replayedSegments >= replays + count)
      end)
    end
  end)
end

return programs
