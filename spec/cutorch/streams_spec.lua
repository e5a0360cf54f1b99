require("spec.support")
local cutorch = require("cutorch")

local COUNT, ROUNDS = 1 << 18, 20

-- Enough separate launches that on a GPU a stream that did not wait would read too early.
local function produce(tensor)
  tensor:zero()
  for _ = 1, ROUNDS do
    tensor:add(1)
    require("gt").flush()
  end
end

describe("streams", function()
  local source, result

  before_each(function()
    cutorch.reserveStreams(3)
    source, result = torch.CudaTensor(COUNT):fill(-1), torch.CudaTensor(COUNT):fill(-1)
    cutorch.synchronizeAll()
  end)

  after_each(function()
    cutorch.setDevice(1)
    cutorch.setDefaultStream()
  end)

  local function assertProduced(tensor)
    assert.same({ ROUNDS, ROUNDS }, { tensor:min(), tensor:max() })
  end

  it("must be reserved, and stay so", function()
    cutorch.reserveStreams(1)
    assert.equal(3, cutorch.getNumStreams())
    assert.error_matches(function()
      cutorch.setStream(4)
    end, "expected a stream from 0 to 3, got 4; reserveStreams")
    assert.error_matches(function()
      cutorch.reserveStreams(5000)
    end, "from 0 to 1023, got 5000")
    assert.equal(0, cutorch.getStream())
  end)

  it("keep their number when the device changes", function()
    cutorch.setStream(2)
    cutorch.setDevice(2)
    assert.equal(2, cutorch.getStream())
  end)

  local orderings = {
    streamWaitFor = function()
      cutorch.streamWaitFor(2, { 1, 3 })
    end,
    streamBarrier = function()
      cutorch.streamBarrier({ 1, 2 })
    end,
    streamSynchronize = function()
      cutorch.streamSynchronize(1)
    end,
    synchronize = cutorch.synchronize,
    ["an event"] = function()
      local event = cutorch.Event()
      cutorch.setStream(2)
      event:waitOn()
    end,
  }
  for name, order in pairs(orderings) do
    it("are ordered by " .. name, function()
      cutorch.setStream(1)
      produce(source)
      order()
      cutorch.setStream(2)
      assertProduced(result:copy(source))
    end)
  end

  local acrossDevices = {
    streamWaitForMultiDevice = function()
      cutorch.streamWaitForMultiDevice(2, 2, { [1] = { 1 } })
    end,
    streamBarrierMultiDevice = function()
      cutorch.streamBarrierMultiDevice({ [1] = { 1 }, [2] = { 2 } })
    end,
  }
  for name, order in pairs(acrossDevices) do
    it("of two devices are ordered by " .. name, function()
      cutorch.setStream(1)
      produce(source)
      order()
      cutorch.setDevice(2)
      cutorch.setStream(2)
      assertProduced(torch.CudaTensor(COUNT):copy(source))
    end)
  end

  it("name what is wrong with a barrier", function()
    assert.error_matches(cutorch.streamBarrier, "streamBarrier: expected a list of streams")
    assert.error_matches(function()
      cutorch.streamWaitFor(1, { 9 })
    end, "streamWaitFor: expected a stream from 0 to 3, got 9")
    assert.error_matches(function()
      cutorch.streamBarrierMultiDevice({ [70] = { 1 } })
    end, "no device 70")
  end)

  it("work with any reserved BLAS handle", function()
    cutorch.reserveBlasHandles(2)
    cutorch.setBlasHandle(2)
    assert.same({ 2, 2 }, { cutorch.getNumBlasHandles(), cutorch.getBlasHandle() })
    local m = torch.CudaTensor({ { 1, 2 }, { 3, 4 } })
    assert.all_close({ { 7, 10 }, { 15, 22 } }, m * m)
    assert.error_matches(function()
      cutorch.setBlasHandle(3)
    end, "expected a handle from 1 to 2, got 3")
  end)
end)
