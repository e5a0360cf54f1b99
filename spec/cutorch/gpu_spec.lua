-- What only a real driver can show. Each case is a process of its own.

local support = require("spec.support")

if not support.onGpu then
  pending("CUDA_VISIBLE_DEVICES on a GPU")
  pending("no context before first use on a GPU")
  pending("3,000 copies of 64 MiB with no collectgarbage on a GPU")
  pending("waiting for a GPU while another thread records")
  return
end

local function run(code, visible)
  local environment = visible and "CUDA_VISIBLE_DEVICES=" .. support.quote(visible)
  return support.gtrun("-e " .. support.quote(code), environment)
end

describe("CUDA_VISIBLE_DEVICES", function()
  local USE = [[
    require 'cunn'
    print(cutorch.getDeviceCount(), cutorch.getDevice(), torch.ones(3):cuda():sum())
  ]]
  -- The cases are about numbers that name no card, so they start from how many there are.
  local listing = support.gtrun(
    "-e " .. support.quote("print(require('cutorch').getDeviceCount())"),
    "unset CUDA_VISIBLE_DEVICES;"
  )
  local cards = assert(tonumber(listing), listing)
  local function absent(number)
    return tostring(math.max(number, cards))
  end

  for _, value in ipairs({ "", absent(3), "-1", "abc", "0,0", absent(7) .. ",0" }) do
    it(("'%s' is quoted in the error, and the CPU still works"):format(value), function()
      local output, status =
        run("print(pcall(require, 'cunn')) print(cutorch, torch.ones(3):sum())", value)
      assert.matches("^false\t.*\nnil\t3\n$", output)
      assert.matches(('CUDA_VISIBLE_DEVICES="%s"'):format(value), output, 1, true)
      assert.matches("--device host", output, 1, true)
      assert.equal(0, status)
    end)
  end

  it("is cut at its first invalid entry", function()
    assert.equal("1\t1\t3\n", (run(USE, "0," .. absent(7))))
  end)

  it("takes the UUID that getDeviceProperties gives", function()
    local uuid = run("io.write(require('cutorch').getDeviceProperties(1).uuid)")
    assert.matches("^%u+%-%x+%-%x+%-%x+%-%x+%-%x+$", uuid)
    local output = run(USE .. "print(cutorch.getDeviceProperties(1).uuid)", uuid)
    assert.equal("1\t1\t3\n" .. uuid .. "\n", output)
  end)

  it("is quoted, with the valid range, for a device that it hides", function()
    local output, status = run("require('cutorch').setDevice(2)", "0")
    assert.matches(
      'no device 2: the valid range is 1 to 1 (CUDA_VISIBLE_DEVICES="0"',
      output,
      1,
      true
    )
    assert.equal(1, status)
  end)
end)

describe("a GPU", function()
  it("has no context after require 'cunn', listing, choosing and seeding", function()
    local output = run([[
      require 'cunn' require 'cudnn'
      local contexts = 0
      for device = 1, cutorch.getDeviceCount() do
        cutorch.setDevice(device)
        cutorch.manualSeed(1) cutorch.synchronize() cutorch.getDriverVersion()
        assert(cutorch.getDeviceProperties(device).pciAddress:find('^%x+:%x+:%x+%.%x$'))
        contexts = contexts + cutorch.getDeviceProperties(device).hasContext
      end
      cutorch.setDevice(1)
      torch.CudaTensor(1)
      print(contexts, cutorch.getDeviceProperties(1).hasContext)
    ]])
    assert.equal("0\t1\n", output)
  end)

  it("takes 3,000 copies of 64 MiB with no collectgarbage, and is not filled by them", function()
    local output = run([[
      require 'cutorch'
      local batch, copy = cutorch.createCudaHostTensor(16 << 20):fill(1), nil
      for _ = 1, 3000 do
        copy = batch:cuda()
      end
      print(copy:min(), select(2, require('gt').memory()) < 2 << 30)
    ]])
    assert.equal("1\ttrue\n", output)
  end)

  it("lets one thread wait for the whole device while another records graphs", function()
    local output = run([[
      require 'cutorch'
      local pool = require('threads').Threads(1, function() require 'cutorch' end)
      pool:addjob(function()
        cutorch.reserveStreams(1) cutorch.setStream(1)
        local timer = torch.Timer()
        while timer:time().real < 0.5 do
          torch.CudaTensor(4):fill(1) cutorch.synchronize()
        end
      end)
      local x, timer, columns = torch.CudaTensor(8, 4096):fill(1), torch.Timer(), 64
      local before = require('gtrun.core').counts().graphs
      while columns < 4096 and (columns < 100 or timer:time().real < 1) do
        columns = columns + 4
        for _ = 1, 2 do
          x:narrow(2, 1, columns):cumsum(1):cumsum(1) require('gt').flush()
        end
      end
      pool:synchronize()
      print(require('gtrun.core').counts().graphs - before == (columns - 64) // 4)
    ]])
    assert.equal("true\n", output)
  end)
end)
