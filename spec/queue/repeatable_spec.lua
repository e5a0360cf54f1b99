local gt = require("gt")
local support = require("spec.support")

describe("gt.setDeterministic", function()
  for _, target in ipairs(support.targets()) do
    if target.cuda and (target.kind == "Float" or target.kind == "Half") then
      it("makes training repeat bit for bit on " .. target.name, function()
        local before = gt.setDeterministic(true)
        finally(function()
          gt.setDeterministic(before)
        end)
        local function train()
          torch.manualSeed(3)
          -- Many ids collide in the table, and the convolution is large enough to split its sums.
          local side = support.onGpu and 32 or 4
          local model =
            nn.Sequential():add(nn.LookupTable(5, side)):add(nn.View(-1, 32, side, side))
          model:add(nn.SpatialConvolution(32, 64, 3, 3, 1, 1, 1, 1):noBias())
          model:add(nn.SpatialBatchNormalization(64)):add(nn.ReLU(true)):add(nn.Dropout())
          model:add(nn.SpatialAveragePooling(side, side)):add(nn.View(64)):type(target.type)
          local criterion = nn.CrossEntropyCriterion():type(target.type)
          local ids = torch.LongTensor(16 * 32 * side):random(5):cudaLong()
          local labels = torch.range(1, 16):cudaLong()
          local parameters, gradients = model:getParameters()
          local config = { learningRate = 0.1, momentum = 0.9 }
          for _ = 1, 5 do
            optim.sgd(function()
              gradients:zero()
              local loss = criterion:forward(model:forward(ids), labels)
              model:backward(ids, criterion:backward(model.output, labels))
              return loss, gradients
            end, parameters, config)
          end
          return parameters
        end
        assert.is_true(train():equal(train()))
      end)
    end
  end
end)
