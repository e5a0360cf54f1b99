-- Old, busy, full and absent cards, presented through the discovery table.
local support = require("spec.support")

local built, libraries = pcall(require("gtrun.core").cuda.libraries)

local function on(machine, code, environment)
  local script = ("local cards = require('spec.cards') cards.present(%s) %s"):format(machine, code)
  return support.gtrun("-e " .. support.quote(script), environment)
end

local function assertRefused(machine, code, ...)
  local output, status = on(machine, code)
  assert.equal(1, status)
  for _, text in ipairs({ "--device host", ... }) do
    assert.matches(text, output, 1, true)
  end
end

describe("a machine", function()
  if not built then
    it("with a CPU-only build says so", function()
      assert.matches("built without CUDA", (support.gtrun("-l cutorch -e ''")))
    end)
    return
  end

  for _, package in ipairs({ "cutorch", "cunn" }) do
    local code = ("require('%s')"):format(package)

    it("with a card that is too old fails in " .. code, function()
      local machine = "{{name = 'Tesla M2070', capability = 20}}"
      assertRefused(
        machine,
        code,
        "Tesla M2070",
        "capability 2.0",
        "at least " .. libraries.minCapability
      )
    end)

    it("with no driver fails in " .. code, function()
      assertRefused("{driver = 0}", code, "no NVIDIA driver")
    end)
  end

  it("with an old driver names both versions", function()
    assertRefused(
      "{driver = 11040}",
      "require('cunn')",
      "driver is too old",
      "CUDA 11.4",
      "or later"
    )
  end)

  it("with no visible device tells whether the variable hid it", function()
    assertRefused("{error = 100}", "require('cunn')", "no device is visible")
    local output = on("{error = 100}", "require('cunn')", "CUDA_VISIBLE_DEVICES=3")
    assert.matches('CUDA_VISIBLE_DEVICES="3"', output, 1, true)
  end)

  it("with a prohibited card says so at once", function()
    assertRefused("{{name = 'A100', mode = 2}}", "require('cunn')", "A100", "prohibited")
  end)

  it("with an exclusive, busy or full card tells them apart before any work", function()
    local code = "require('cunn') torch.CudaTensor(4)"
    assertRefused("{{name = 'A100', mode = 1, error = 46}}", code, "A100", "exclusive")
    assertRefused("{{name = 'A100', error = 46}}", code, "A100", "busy")
    assertRefused("{{name = 'A100', error = 2}}", code, "A100", "it is full")
  end)

  it("with several cards touches only the one that is used", function()
    local output = on(
      "{{name = 'Tesla K80', capability = 37}, {name = 'A', error = 2}, {name = 'B', error = 46}}",
      [[require('cunn')
        for i = 1, cutorch.getDeviceCount() do io.write(cutorch.getDeviceProperties(i).name, ';') end
        print(cards.opened(), select(2, pcall(torch.CudaTensor, 1)))
        cutorch.setDevice(3)
        pcall(torch.CudaTensor, 1)
        print('opened', cards.opened())]]
    )
    assert.matches("Tesla K80;A;B;0\t", output, 1, true)
    assert.matches("Tesla K80, is too old.*cutorch.setDevice", output)
    assert.matches("opened\t4", output, 1, true)
  end)

  it("with a card from before bfloat16 gives cuDNN's convolutions floats", function()
    local bytes = require("spec.cards").convolves_in
    local brain, half = torch.BFloat16Tensor(), torch.HalfTensor()
    assert.same({ 4, 2, 2 }, { bytes(brain, 75), bytes(brain, 80), bytes(half, 75) })
  end)

  it("with an unusable card still runs on host-backed devices", function()
    local code = "require('cunn') print(torch.ones(3):cuda():sum())"
    assert.same({ "3\n", 0 }, { support.gtrun("--device host -e " .. support.quote(code)) })
  end)
end)
