-- A benchmark workload's loss over 50 steps, with the queue and all that rests on it on and off.

local assert = require("luassert")
local busted = require("busted")
local gt = require("gt")
local workloads = require("bench.workloads")
require("spec.support")
require("cudnn").benchmark = false

local function curve(name, options, on)
  for _, switch in ipairs({ gt.setQueue, gt.setFusion, gt.setReplay, gt.setLayout }) do
    switch(on)
  end
  torch.manualSeed(1)
  cutorch.manualSeed(1)
  local step, losses = workloads.build(name, options), {}
  for i = 1, 50 do
    losses[i] = step()
  end
  return losses
end

return function(name, options, tolerance)
  busted.it(name .. " learns alike with everything on and everything off", function()
    gt.setDeterministic(true)
    local direct, replayed = curve(name, options, false), gt.counts().replayedSegments
    assert.all_close(direct, curve(name, options, true), tolerance)
    assert.is_true(direct[50] < direct[1] - 0.01)
    assert.is_true(gt.counts().replayedSegments > replayed + 40)
  end)
end
