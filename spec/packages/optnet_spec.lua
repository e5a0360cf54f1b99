require("nn")
local optnet = require("optnet")
local support = require("spec.support")

local function network(target)
  torch.manualSeed(1)
  local model = nn.Sequential()
  for i = 1, 4 do
    local branch = nn.Sequential()
      :add(nn.SpatialConvolution(2, 2, 3, 3, 1, 1, 1, 1))
      :add(nn.SpatialBatchNormalization(2))
    branch:add(nn.ReLU(i == 2)):add(nn.Tanh())
    local fork = i % 2 == 0 and nn.ConcatTable():add(branch):add(nn.Identity())
      or nn.ConcatTable():add(nn.View(2, 4, 4)):add(branch)
    model:add(fork):add(nn.CAddTable(i == 4))
  end
  return model:type(target.type), target.tensor(torch.randn(3, 2, 4, 4))
end

describe("optnet", function()
  require("gtrun.core").large(2) -- so that even these small tensors are worth taking back

  for _, target in ipairs(support.targets()) do
    if target.kind == "Float" then
      it("shares outputs for inference on " .. target.name, function()
        local model, input = network(target)
        local once = model:forward(input):clone()
        local twice = model:forward(once):clone()
        local before = optnet.countUsedMemory(model).outputs
        optnet.optimizeMemory(model, input)
        assert.all_close(once, model:forward(input), target.tolerance)
        assert.is_true(optnet.countUsedMemory(model).outputs < before / 2)
        assert.all_close(twice, model:forward(model.output), target.tolerance)
      end)

      it(
        "gives the same gradients in training mode, and once undone, on " .. target.name,
        function()
          local model, input = network(target)
          local function gradients()
            local _, flat = model:getParameters()
            flat:zero()
            model:forward(input)
            model:backward(input, input:clone())
            return flat:clone()
          end
          local expected, before = gradients(), optnet.countUsedMemory(model).gradInputs
          optnet.optimizeMemory(model, input, { mode = "training" })
          assert.all_close(expected, gradients(), target.tolerance)
          assert.is_true(optnet.countUsedMemory(model).gradInputs < before)
          optnet.optimizeMemory(model, input, { removeGradParams = true })
          assert.equal(0, optnet.countUsedMemory(model).gradParams)
          model = torch.deserialize(torch.serialize(model))
          assert.error_matches(function()
            model:backward(input, input)
          end, "removeOptimization")
          optnet.removeOptimization(model)
          assert.all_close(expected, gradients(), target.tolerance)
        end
      )
    end
  end
end)
