local support = require("spec.support")
local json = require("gtrun.base.json")

local function examine(arguments, environment)
  local output, status = support.gtrun(arguments, environment)
  return assert(json.decode(output), output), status
end

describe("gtrun doctor", function()
  it("lists host-backed devices and tests the chosen one in float and half", function()
    local report, status = examine("--device host:3 doctor --json --test 2", "OMP_NUM_THREADS=1")
    assert.same({ 0, true, true }, { status, report.ok, report.hostBacked })
    assert.same(
      { 3, "host-3", true },
      { #report.devices, report.devices[3].uuid, report.devices[3].usable }
    )
    assert.equal("1", report.environment.OMP_NUM_THREADS)
    assert.equal(2, report.selfTest.device)
    local passed = { float = 0, half = 0 }
    for _, check in ipairs(report.selfTest.checks) do
      passed[check.type] = passed[check.type] + (check.ok and 1 or 0)
    end
    assert.same({ float = 5, half = 5 }, passed)
  end)

  it("opens only the device that it tests", function()
    local code = [[
      require('gtrun.command.doctor').main({ '--test', '2' })
      local isOpen = require('gtrun.core').cuda.is_open
      print(isOpen(1), isOpen(2), isOpen(3))
    ]]
    local output = support.gtrun("--device host:3 -e " .. support.quote(code))
    assert.matches("half +attention +ok\n\nAll is well.\nfalse\ttrue\tfalse\n$", output)
  end)

  it("says why no GPU can be used, and fails", function()
    local output, status = support.gtrun("doctor", "CUDA_VISIBLE_DEVICES=")
    assert.matches('\n  CUDA_VISIBLE_DEVICES=""\n.*\nDevices\n[^\n]*%-%-device host', output)
    assert.matches("Only the CPU can be used", output)
    assert.equal(1, status)
    local report = examine("doctor --json", "CUDA_VISIBLE_DEVICES=")
    assert.same({ false, {} }, { report.ok, report.devices })
    assert.matches("--device host", report.problem, 1, true)
  end)

  it("fails when a device computes wrongly", function()
    local code = [[
      torch.CudaHalfTensor.tanh = torch.CudaHalfTensor.sigmoid
      os.exit(require('gtrun.command.doctor').main({}))
    ]]
    local output, status = support.gtrun("--device host -e " .. support.quote(code))
    assert.matches("float +kernels +ok\n.*half +kernels +FAILED: off by", output)
    assert.equal(1, status)
  end)

  it("names a wrong argument or device", function()
    for arguments, expected in pairs({
      ["--verbose"] = { "no option '%-%-verbose'", 2 },
      ["--test"] = { "takes a device number", 2 },
      ["--test 5"] = { "no device 5: the valid range is 1 to 1", 1 },
    }) do
      local output, status = support.gtrun("--device host doctor " .. arguments)
      assert.matches(expected[1], output)
      assert.equal(expected[2], status)
    end
  end)

  local withCuda = pcall(require("gtrun.core").cuda.libraries) and it or pending
  withCuda("gives each card a verdict, and tests the first that may be used", function()
    local output, status = support.gtrun("-e " .. support.quote([[
      local cards = require('spec.cards')
      cards.present({ { name = 'K80', capability = 37 }, { name = 'A100', error = 2 }, { name = 'L4' } })
      local status = require('gtrun.command.doctor').main({})
      print(cards.opened())
      os.exit(status)
    ]]))
    assert.matches("\n  1: K80: [^\n]*too old.*\n  3: L4: usable\n +capability 9.0", output)
    assert.matches("on device 2\n[^\n]*FAILED: [^\n]*it is full.*failed.\n2\n$", output)
    assert.equal(1, status)
  end)

  local onGpu = support.onGpu and it or pending
  onGpu("passes on a GPU, and gives versions and files", function()
    local report, status = examine("doctor --json")
    assert.same({ 0, true, false }, { status, report.ok, report.hostBacked })
    for _, library in ipairs({ "driver", "runtime", "nvrtc", "cublasLt", "cudnn" }) do
      assert.matches("^%d+%.%d+", report.libraries[library])
      assert.is_true(paths.filep(report.libraries[library .. "File"]), library)
    end
    assert.matches("capability %d+%.%d, %d+ MiB.*All is well", (support.gtrun("doctor")))
  end)
end)
