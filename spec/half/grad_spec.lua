-- A loss under gt.grad starts a scale, however it is divided.

local common = require("spec.half.common")
local gt = require("gt")

local PAIRS, near, rounded = common.PAIRS, common.near, common.rounded

for _, pair in ipairs(PAIRS) do
  local class = pair[1]

  describe("gt.grad on a " .. class, function()
    torch.manualSeed(1)
    local x, target = rounded(torch.randn(256, 256)), rounded(torch.randn(256, 256) / 1024)
    for name, lossOf in pairs({
      ["a traced criterion"] = function(output, wanted)
        return nn.MSECriterion():type(wanted:type()):forward(output, wanted)
      end,
      ["a weighted criterion"] = function(output, wanted)
        return nn.SmoothL1Criterion():type(wanted:type()):forward(output, wanted) / 2
      end,
      ["means along dimensions"] = function(output, wanted)
        return torch.pow(output - wanted, 2):mean(1):mean(2)
      end,
      ["a sum over a count that is a tensor"] = function(output, wanted)
        return torch.pow(output - wanted, 2):sum() / wanted:clone():fill(1):sum()
      end,
      ["a mean in float"] = function(output, wanted)
        return torch.pow(output:type(pair[2]) - wanted:type(pair[2]), 2):mean()
      end,
    }) do
      it("gets float's gradient through " .. name, function()
        local results = {}
        for i, each in ipairs(pair) do
          local input, wanted = x:type(each), target:type(each)
          results[i] = gt.grad(function(weight)
            return lossOf(torch.cmul(input * 64, weight:expandAs(input)), wanted)
          end)(torch.Tensor(1, 256):fill(2 ^ -17):type(each))
        end
        near(results[2], results[1])
      end)
    end

    it("keeps the digits of an input's own tiny gradient", function()
      local gradient, input =
        gt.grad(function(image)
          return torch.pow(image, 2):mean() / 1024
        end), x:type(class)
      for _ = 1, 4 do -- the last follows a trail
        near(x / 2 ^ 25, (gradient(input)))
      end
    end)

    it("keeps them beside a large gradient and an unused one, also for an optimiser", function()
      local gradient = gt.grad(function(p)
        return torch.pow(p.image, 2):mean() / 1024 + p.large:sum() * 1000
      end)
      local p = { image = x:type(class), large = torch.ones(3):type(class) }
      p.unused = p.large:clone()
      local weights, state = gt.flatten(p), { learningRate = 0, beta1 = 0 }
      for _ = 1, 4 do
        local gradients = gradient(p)
        require("optim").adam(function()
          return 0, gt.flatten(gradients)
        end, weights, state)
        near(x / 2 ^ 25, gradients.image)
        near(x / 2 ^ 25, state.m:narrow(1, 1, x:nElement()):view(x:size()))
        assert.same({ 1000, 1000, 1000, 0, 0, 0 }, state.m[{ { -6, -1 } }]:totable())
      end
    end)
  end)
end

describe("a value that gt.grad uses many times", function()
  for class, uses in pairs({
    ["torch.BFloat16Tensor"] = 512,
    ["torch.CudaBFloat16Tensor"] = 512,
    ["torch.HalfTensor"] = 2560,
  }) do
    it("has its gradient added up in float, in a " .. class, function()
      local gradient = gt.grad(function(p)
        local whole, part, total = p * 2, p * 4, 0
        for _ = 1, uses do
          total = total + whole:sum() + part:narrow(1, 2, 1):sum()
        end
        return total / 1024
      end)
      for _ = 1, uses > 512 and 1 or 4 do -- the last follows a trail
        near(torch.Tensor({ 2, 6 }) * uses / 1024, (gradient(torch.ones(2):type(class))))
      end
    end)
  end
end)
