-- Random models are trained with the plan and without it, while a script reads and writes any
-- layer's output or gradInput at any moment. Tensors count as large from 64 elements, so recipes,
-- dropped stores and liveness all come into play. GT_SPEC_SEEDS=N runs N models of each kind.

local core = require("gtrun.core")
local gt = require("gt")
local models = require("spec.queue.models")
local plain = require("spec.cases.plain")
local support = require("spec.support")
require("cudnn").benchmark = false
cutorch.reserveStreams(1)

local TURNS, TAKEN = 5, "was taken back"
local COUNT = tonumber(os.getenv("GT_SPEC_SEEDS")) or support.onGpu and 2 or 10

local function switch(on)
  gt.setQueue(on)
  gt.setFusion(on)
  gt.setReplay(on)
  core.large(on and 64 or 1 << 60)
end

-- An allocation that no device can meet takes back all that is spent, and then fails.
local function runShort()
  assert.is_false(pcall(torch.CudaByteTensor, 1 << 46))
end

-- Gives all that the script has read. `how` is "plain", "planned", "shared" or "short".
local function run(seed, how)
  switch(how ~= "plain")
  torch.manualSeed(seed)
  cutorch.manualSeed(seed)
  -- A GPU's sums in other orders would soon show in half.
  local class = seed % 2 == 0 and not support.onGpu and torch.CudaHalfTensor or torch.CudaTensor
  local model, log = models.make(plain.generator(seed), 2):type(class.__typename), {}
  local weights, gradients = model:getParameters()
  gt.shareBuffers(model, how == "shared")
  local layers, draw = model:listModules(), plain.generator(seed + 1)
  local function read(tensor, what)
    local ok, value = pcall(tensor.double, tensor)
    assert(ok or value:find(TAKEN), value)
    log[#log + 1] = { value = ok and value, what = what }
  end
  local function meddle(moment)
    while draw(1, 3) == 1 do
      local place, field, action =
        draw(1, #layers), draw(1, 2) == 1 and "output" or "gradInput", draw(1, 4)
      local tensor, what =
        layers[place][field], ("the %s of layer %d %s"):format(field, place, moment)
      if not torch.isTensor(tensor) or tensor:dim() == 0 or not tensor:isContiguous() then
        tensor = weights
      end
      if action == 1 and field == "output" then
        pcall(tensor.mul, tensor[1 + draw(0, 1) % tensor:size(1)], 0.5)
      elseif action == 2 then
        local ok, doubled = pcall(torch.mul, tensor, 2)
        read(ok and doubled or tensor, "twice " .. what)
      else
        read(tensor, what)
      end
    end
    if draw(1, 4) == 1 and how == "short" then
      runShort()
    end
    if seed % 3 == 0 and draw(1, 4) == 1 then
      local here = cutorch.getStream()
      cutorch.streamWaitFor(1 - here, { here })
      cutorch.setStream(1 - here)
    end
  end
  local watched = layers[draw(1, #layers)] -- the script also looks on in the middle of a pass
  local forward = watched.updateOutput
  function watched.updateOutput(self, input)
    meddle("during forward")
    return forward(self, input)
  end

  local input, gradOutput = class(), class()
  for turn = 1, TURNS do
    local size =
      torch.LongStorage({ turn == 4 and 2 or 3, models.CHANNELS, models.SIDE, models.SIDE })
    input:resize(size):copy(torch.randn(size))
    gradOutput:resize(size):copy(torch.randn(size))
    gradients:zero()
    read(model:forward(input), "the output")
    meddle("after forward")
    local gradInput = model:backward(input, gradOutput)
    meddle("after backward")
    if draw(1, 4) == 1 then
      gradInput = model:backward(input, gradOutput:neg())
    end
    weights:add(-0.01 / (1 + gradients:norm()), gradients)
    meddle("after the step")
    read(gradInput, "gradInput")
    read(gradients, "the gradients")
    assert.truthy(log[#log].value and log[#log - 1].value)
  end
  for place, layer in ipairs(layers) do
    for _, field in ipairs({ "output", "gradInput" }) do
      read(
        torch.isTensor(layer[field]) and layer[field] or weights,
        ("the last %s of layer %d"):format(field, place)
      )
    end
  end
  cutorch.synchronize()
  cutorch.setStream(0)
  return log
end

-- Returns how many reads found that the memory had been taken.
local function compare(expected, actual, how)
  assert.equal(#expected, #actual)
  local taken = 0
  for i, entry in ipairs(expected) do
    local value = actual[i].value
    if entry.value and not value then
      assert(how ~= "planned", entry.what .. " is gone")
      taken = taken + 1
    elseif entry.value and value:dim() > 0 then
      -- The host runs the same kernels either way. A GPU sums in other orders.
      local allowed = support.onGpu and 2e-3 * (1 + entry.value:norm()) or 0
      local gap = entry.value:dist(value)
      assert(gap <= allowed, ("%s, %s is off by %g"):format(how, entry.what, gap))
    end
  end
  return taken
end

describe("a random model", function()
  local large, taken = core.large(), { planned = 0, shared = 0, short = 0 }
  teardown(function()
    switch(true)
    core.large(large)
  end)
  if not support.onGpu then
    pending("on a GPU")
  end
  for seed = 1, COUNT do
    it("gives one answer for seed " .. seed, function()
      local ok, expected = pcall(run, seed, "plain")
      if not ok then -- a gt.nn layer refuses a backward once the script has overwritten its input
        cutorch.synchronize()
        cutorch.setStream(0)
        return assert.matches("filled again since", expected)
      end
      for _, how in ipairs({ "planned", "shared", "short" }) do
        taken[how] = taken[how] + compare(expected, run(seed, how), how)
      end
    end)
  end

  it("has had memory taken back, both by sharing and by shortage", function()
    assert.is_true(taken.shared > 0 and taken.short > 0)
  end)
end)
