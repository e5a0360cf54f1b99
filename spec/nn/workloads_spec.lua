local curves = require("spec.nn.curves")
local support = require("spec.support")

curves("convnet", { batch = 2 }, 1e-3)
curves("charlstm", { batch = 1 }, 0.02)
curves("vgg16", { batch = 2, side = 32, narrow = 16 }, 2e-3)
curves("gpt2", { batch = 1, side = 4, narrow = 64, type = "torch.CudaTensor" }, 1e-4)

it("bench/steps.lua lists the workloads when given another", function()
  local output, status = support.gtrun("bench/steps.lua alexnet")
  assert.equal(1, status)
  assert.matches("convnet|charlstm|.*|handmade_block", output)
end)

it("bench/compare.lua sets saved runs against PyTorch's fastest mode", function()
  local saved, lines = os.tmpname(), {}
  finally(function()
    os.remove(saved)
  end)
  for i, run in ipairs({
    { "unet", "gtrun", 2, "A" },
    { "unet", "eager", 9, "A" },
    { "unet", "graph", 4, "A" },
    { "unet", "compile", 5, "A" },
    { "gpt2", "gtrun", 1, "A" },
    { "gpt2", "compile", 8, "B" },
  }) do
    local line = '{"workload": "%s", "mode": "%s", "step_ms": %d, "device": "%s"}'
    lines[i] = line:format(table.unpack(run))
  end
  require("pl.utils").writefile(saved, table.concat(lines, "\n"))
  local output, status = support.gtrun("bench/compare.lua --only none --load " .. saved)
  output = output:gsub(" +", " ")
  assert.equal(0, status)
  assert.matches("| unet | 2.000 | 4.000 | graph | 2.00x | 9.000 |", output, 1, true)
  assert.matches("| geometric mean of 2 | | | | 4.00x |", output, 1, true)
  assert.matches("gpt2: the runs differ in device: A, B", output, 1, true)
end)
