-- Running out of memory and bad labels are Lua errors, after which the device goes on working.

local support = require("spec.support")
require("cunn")
local gt = require("gt")

local MIB = 1 << 20

local function assertUsable()
  cutorch.synchronize()
  assert.equal(12, torch.CudaTensor({ 1, 2, 3 }):mul(2):sum())
end

describe("asking for more memory than there is", function()
  local tooMany = 1 << 42

  it("gives the bytes asked for, held and free", function()
    assert.error_matches(
      function()
        torch.CudaTensor(tooMany)
      end,
      "out of memory on device 1: asked for 16[.0]* TiB; tensors hold %d.*, and %d.* of %d.* is free"
    )
    assertUsable()
  end)

  it("leaves a tensor as it was", function()
    local tensor = torch.CudaTensor({ 1, 2, 3 })
    assert.error_matches(function()
      tensor:resize(tooMany)
    end, "out of memory")
    assert.all_close({ 1, 2, 3 }, tensor)
  end)

  it("collects garbage first", function()
    collectgarbage()
    local before = gt.memory()
    torch.CudaTensor(MIB):zero()
    assert.is_false(pcall(torch.CudaTensor, tooMany))
    assert.is_true(gt.memory() <= before)
  end)

  it("lets a model go on with a smaller batch", function()
    local model = nn.Sequential():add(nn.Linear(1, 4096)):add(nn.ReLU()):cuda()
    local row = torch.CudaTensor({ { 2 } })
    local expected = model:forward(row):clone()
    assert.error_matches(function()
      model:forward(row:expand(1 << 30, 1))
    end, "out of memory.*layer 1 of nn.Sequential")
    assert.all_close(expected:expand(3, 4096), model:forward(row:expand(3, 1)), 1e-6)
  end)
end)

describe("on a device,", function()
  local matrix = torch.range(1, 6):view(2, 3):cuda()
  local function labelled(criterion)
    return function(bad)
      criterion:cuda():forward(matrix, torch.CudaTensor({ 1, bad }))
    end
  end
  local uses = {
    ["a label of ClassNLLCriterion"] = labelled(nn.ClassNLLCriterion()),
    ["a label of CrossEntropyCriterion"] = labelled(nn.CrossEntropyCriterion()),
    ["an index of LookupTable"] = function(bad)
      nn.LookupTable(3, 2):cuda():forward(torch.CudaLongTensor({ 1, bad })):float()
    end,
    ["an index of index"] = function(bad)
      matrix:index(2, torch.CudaLongTensor({ 1, bad })):float()
    end,
    ["an index of gather"] = function(bad)
      matrix:gather(2, torch.CudaLongTensor({ { 1 }, { bad } })):sum()
    end,
    ["an index of scatter"] = function(bad)
      matrix:clone():scatter(2, torch.CudaLongTensor({ { 1 }, { bad } }), 0)
      cutorch.synchronize()
    end,
  }
  for name, use in pairs(uses) do
    it(name .. " out of range is reported before any result, with value and range", function()
      for _, bad in ipairs({ 0, 4, 1000000 }) do
        assert.error_matches(function()
          use(bad)
        end, (" %d .*1 to 3"):format(bad))
        assertUsable()
      end
      use(3)
    end)
  end

  it("a bad index that the script never waits for still fails the run", function()
    local code = "torch.CudaTensor(3):zero():index(1, torch.CudaLongTensor({ 9 }))"
    local device = support.onGpu and "gpu" or "host"
    local output, status = support.gtrun(("--device %s -e %s"):format(device, support.quote(code)))
    assert.matches(" 9 .*1 to 3", output)
    assert.equal(1, status)
  end)
end)

describe("tensor bytes drive the collector", function()
  -- A GPU is allowed more garbage than the host.
  local places = {
    { name = "the CPU", class = torch.ByteTensor, device = 0, unit = MIB },
    {
      name = "a device",
      class = torch.CudaByteTensor,
      device = 1,
      unit = (support.onGpu and 16 or 1) * MIB,
    },
  }
  for _, place in ipairs(places) do
    it("on " .. place.name, function()
      collectgarbage()
      local before = gt.memory(place.device, true)
      for _ = 1, 200 do
        place.class(8 * place.unit)
      end
      local _, peak = gt.memory(place.device)
      assert.is_true(peak - before <= 200 * place.unit, (peak - before) / MIB .. " MiB")
    end)
  end
end)
