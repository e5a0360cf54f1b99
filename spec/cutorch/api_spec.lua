local support = require("spec.support")
local cutorch = require("cutorch")

describe("cutorch", function()
  after_each(function()
    cutorch.setDevice(1)
  end)

  it("sets its global and counts the devices", function()
    assert.equal(cutorch, _G.cutorch)
    assert.equal(support.deviceCount, cutorch.getDeviceCount())
    assert.is_true(cutorch.hasHalf)
  end)

  it("raises where no GPU is usable, names the way out and sets no global", function()
    local code = "print(pcall(require, 'cutorch')) print(cutorch, torch.ones(2):sum())"
    local output, status = support.gtrun("-e " .. support.quote(code), "CUDA_VISIBLE_DEVICES=")
    assert.matches("^false.*%-%-device host.*\nnil\t2\n$", output)
    assert.equal(0, status)
  end)

  it("opens no device to load, list, choose, seed or wait", function()
    local code = [[
      require 'cutorch'
      for device = 1, cutorch.getDeviceCount() do
        cutorch.setDevice(device)
        print(cutorch.getDeviceProperties(device))
        cutorch.manualSeed(1) cutorch.seedAll() cutorch.setRNGState(cutorch.getRNGState())
        cutorch.hasFastHalfInstructions() cutorch.createCudaHostTensor() torch.CudaTensor()
        cutorch.reserveStreams(2) cutorch.setStream(1) cutorch.streamBarrier({ 1, 2 })
        cutorch.synchronize() cutorch.synchronizeAll()
      end
      local isOpen = require('gtrun.core').cuda.is_open
      print(isOpen(1), isOpen(2), cutorch.getDeviceProperties(2).freeGlobalMem > 0)
      print(isOpen(1), isOpen(2))
    ]]
    local output = support.gtrun("--device host:2 -e " .. support.quote(code))
    assert.matches("false\tfalse\ttrue\nfalse\ttrue\n$", output)
  end)

  it("makes new tensors on the current device", function()
    cutorch.setDevice("2") -- as it comes from a command line
    assert.equal(2, cutorch.getDevice())
    assert.equal(2, torch.ones(3):cuda():getDevice())
  end)

  it("refuses a device that is not there, and keeps the current one", function()
    for _, device in ipairs({ 0, -1, support.deviceCount + 1 }) do
      assert.error_matches(
        function()
          cutorch.setDevice(device)
        end,
        ("no device %s: the valid range is 1 to %d"):format(
          tostring(device):gsub("%-", "%%-"),
          support.deviceCount
        )
      )
    end
    assert.error_matches(cutorch.setDevice, "setDevice: expected a number")
    assert.equal(1, cutorch.getDevice())
  end)

  it("restores the device after withDevice, also on an error", function()
    local results =
      { cutorch.withDevice(2, function()
        return cutorch.getDevice(), "more"
      end) }
    assert.same({ 2, "more" }, results)
    assert.error_matches(function()
      cutorch.withDevice(2, function()
        error("inside")
      end)
    end, "inside")
    assert.equal(1, cutorch.getDevice())
  end)

  it("describes a device", function()
    local properties = cutorch.getDeviceProperties(2)
    for _, key in ipairs({ "name", "uuid", "pciAddress" }) do
      assert.is_string(properties[key])
    end
    assert.is_nil(properties.noSuchField)
    local free, total = cutorch.getMemoryUsage(2)
    assert.is_true(0 < free and free <= total)
    assert.is_true(properties.freeGlobalMem <= properties.totalGlobalMem)
    if properties.major ~= 6 then -- only some of those cards are fast
      assert.equal(properties.major > 6, cutorch.hasFastHalfInstructions(2))
    end
    assert.equal(support.onGpu, cutorch.isCachingAllocatorEnabled())
    assert.is_true(cutorch.getRuntimeVersion() >= (support.onGpu and 12000 or 0))
    assert.is_true(cutorch.getDriverVersion() >= (support.onGpu and 12000 or 0))
  end)

  it("keeps live tensors through deviceReset", function()
    local kept = torch.range(1, 3):cuda()
    cutorch.deviceReset()
    assert.all_close({ 2, 4, 6 }, kept:mul(2))
  end)

  it("copies between devices whatever the peer access", function()
    local allowed = cutorch.getPeerToPeerAccess(1, 2)
    cutorch.setPeerToPeerAccess(1, 2, false)
    local there = cutorch.withDevice(2, function()
      return torch.range(1, 3):cuda()
    end)
    assert.all_close({ 1, 2, 3 }, torch.CudaTensor(3):copy(there))
    cutorch.setPeerToPeerAccess(1, 2, allowed)
    assert.equal(allowed, cutorch.getPeerToPeerAccess(1, 2))
    assert.is_false(cutorch.getKernelPeerToPeerAccess())
  end)
end)

describe("a device's generator", function()
  local function draw()
    return torch.CudaTensor(64):uniform():double()
  end

  it("repeats from a seed, and from a saved state", function()
    cutorch.manualSeed(7)
    assert.equal(7, cutorch.initialSeed())
    local first, state, second = draw(), cutorch.getRNGState(), draw()
    assert.is_not.all_close(first, second)
    cutorch.setRNGState(state)
    assert.all_close(second, draw())
    cutorch.manualSeed(7)
    assert.all_close(first, draw())
  end)

  it("is seeded alone, or with all the others", function()
    cutorch.manualSeedAll(3)
    cutorch.manualSeed(4, 2)
    assert.same({ 3, 4 }, { cutorch.initialSeed(1), cutorch.initialSeed(2) })
    assert.equal(cutorch.seed(2), cutorch.initialSeed(2))
    assert.equal(3, cutorch.initialSeed(1))
    local seed = cutorch.seedAll()
    assert.same({ seed, seed }, { cutorch.initialSeed(1), cutorch.initialSeed(2) })
  end)

  it("leaves the CPU's generator alone", function()
    torch.manualSeed(1)
    local expected = torch.rand(4)
    torch.manualSeed(1)
    cutorch.seedAll()
    assert.all_close(expected, torch.rand(4))
  end)

  it("refuses a missing seed and a foreign state", function()
    assert.error_matches(cutorch.manualSeed, "expected a number as the seed, got nil")
    assert.error_matches(function()
      cutorch.setRNGState(torch.getRNGState())
    end, "expected the ByteTensor of 16 elements")
  end)
end)

describe("pinned tensors", function()
  it("have the class and sizes asked for", function()
    local tensor = cutorch.createCudaHostTensor(2, 3)
    assert.same({ "torch.FloatTensor", { 2, 3 } }, { tensor:type(), tensor:size():totable() })
    assert.equal(6, cutorch.createCudaHostDoubleTensor(tensor:size()):nElement())
    assert.equal("torch.HalfTensor", cutorch.createCudaHostHalfTensor(1):type())
  end)

  it("stay pinned when they start empty and grow", function()
    local tensor = cutorch.createCudaHostTensor()
    assert.equal(0, tensor:dim())
    assert.is_true(cutorch.isManaged(tensor:resize(100)))
    assert.is_false(cutorch.isManaged(tensor:clone()))
  end)

  it("go there and back with copyAsync", function()
    local host = cutorch.createCudaHostTensor(3):copy(torch.range(1, 3))
    host:copyAsync(torch.CudaTensor(3):copyAsync(host):mul(2))
    cutorch.synchronize()
    assert.all_close({ 2, 4, 6 }, host)
  end)

  it("are seen from both sides as UVA tensors", function()
    local device = cutorch.createCudaUVATensor(2, 2)
    local host = cutorch.toFloatUVATensor(device):fill(3)
    cutorch.toCudaUVATensor(host:select(2, 2)):add(1)
    device:mul(2)
    cutorch.synchronize()
    assert.all_close({ { 6, 8 }, { 6, 8 } }, host)
    assert.error_matches(function()
      cutorch.toFloatUVATensor(torch.CudaTensor(2))
    end, "from a cutorch.create function, got a 2 torch.CudaTensor")
  end)
end)
