-- GTRUN_DEVICE_MEMORY makes any device, a host-backed one too, a small one.
local support = require("spec.support")

local function run(cap, code)
  local device = support.onGpu and "gpu" or "host"
  local arguments = ("--device %s -l cutorch -e %s"):format(device, support.quote(code))
  return support.gtrun(arguments, "GTRUN_DEVICE_MEMORY=" .. support.quote(cap))
end

describe("a cap on a device's memory", function()
  it("is what the device reports as its total", function()
    for cap, bytes in pairs({ ["64M"] = 64 << 20, ["1G"] = 1 << 30, ["200MiB"] = 200 << 20 }) do
      assert.equal(bytes .. "\n", (run(cap, "print((select(2, cutorch.getMemoryUsage())))")))
    end
  end)

  it("refuses what does not fit, by name, and leaves the CPU alone", function()
    local output = run(
      "64M",
      [[local kept, onCpu = torch.CudaByteTensor(40 << 20), torch.ByteTensor(100 << 20)
        print(pcall(torch.CudaByteTensor, 40 << 20))
        print(torch.CudaByteTensor(10 << 20):fill(7)[1])]]
    )
    assert.matches(
      "out of memory on device 1.* of 64[.0]* MiB is free under GTRUN_DEVICE_MEMORY.*\n7\n$",
      output
    )
  end)

  if not support.onGpu then -- where workspaces would take much of so small a cap
    it(
      "lets a model that needs 30 MiB train in 20, step after step, with the same graphs",
      function()
        local code = [[
        require("cunn")
        local gt, model = require("gt"), nn.Sequential()
        require("gtrun.core").large(4096)
        for _ = 1, 10 do
          local body = nn.Sequential():add(nn.SpatialConvolution(8, 8, 1, 1):noBias())
          body:add(nn.SpatialBatchNormalization(8))
          model:add(nn.ConcatTable():add(body):add(nn.Identity())):add(nn.CAddTable(true)):add(nn.ReLU(true))
        end
        local x, before = torch.randn(4, 8, 64, 64):cuda()
        model:cuda()
        for _ = 1, 6 do
          before = gt.counts()
          model:backward(x, model:forward(x):clone())
        end
        print(gt.counts().graphs - before.graphs)
      ]]
        assert.equal("0\n", (run("20M", code)))
      end
    )
  end

  it("is not filled by garbage, so that a launch finds scratch memory", function()
    local output = run(
      "64M",
      [[for _ = 1, 100 do torch.CudaByteTensor(2 << 20) end
        print(select(2, require("gt").memory()) <= 40 << 20)]]
    )
    assert.equal("true\n", output)
  end)

  it("must be an amount with a unit", function()
    for _, cap in ipairs({ "4", "1.5G", "-1G", "0M", "lots" }) do
      local output, status = run(cap, "torch.CudaTensor(1)")
      assert.matches("GTRUN_DEVICE_MEMORY: expected a whole number of M or G", output)
      assert.equal(1, status)
    end
  end)
end)
