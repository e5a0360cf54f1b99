-- Whatever a script does between the criterion and backward, half must give float's gradient.

local common = require("spec.half.common")
local support = require("spec.support")

local PAIRS, agree, chain, convolution, near, rounded =
  common.PAIRS, common.agree, common.chain, common.convolution, common.near, common.rounded

describe("a half model with no loss scaler", function()
  torch.manualSeed(1)
  local images = torch.randn(4, 3, 48, 48)
  -- Its outputs are about 2^-8, so its errors can be as small as late in the training of a large one.
  local restorer = chain(convolution(3, 4), nn.Tanh(), convolution(4, 3), nn.MulConstant(2 ^ -6))
  local clean = restorer:forward(images) + 2 ^ -7
  local function mse(convert, output)
    local criterion = convert(nn.MSECriterion())
    criterion:forward(output, convert(clean))
    return criterion:backward(output, convert(clean))
  end

  local function stepsBetween(name, makeGradient)
    it(name, function()
      agree(restorer, images, function(net, input, convert)
        net:backward(input, makeGradient(net:forward(input), convert), 1024)
      end)
    end)
  end

  stepsBetween("gets float's gradient under a loss over every pixel", function(output, convert)
    return mse(convert, output)
  end)
  stepsBetween("allows weights, masks and limits on the gradient", function(output, convert)
    local gradient = mse(convert, output):mul(0.01):cmul(convert(images:gt(0):double()))
    gradient:narrow(2, 2, 1):mul(3)
    gradient:narrow(4, 1, 4):zero()
    gradient[2]:div(100)
    return (gradient * 40):clamp(-4e-7, 4e-7)
  end)
  stepsBetween("allows sums of gradients", function(output, convert)
    local other = convert(nn.AbsCriterion()):backward(output, convert(images))
    local sum = output:clone():zero():add(0.01, other):add(1e-5, output)
    return sum + mse(convert, output)
  end)
  stepsBetween("allows a MultiCriterion", function(output, convert)
    local both = nn.MultiCriterion():add(nn.SmoothL1Criterion(), 0.5):add(nn.MSECriterion(), 0.1)
    return convert(both):backward(output, convert(clean))
  end)
  stepsBetween("allows a script's own mean", function(output, convert)
    return (output - convert(clean)):div(output:nElement())
  end)
  stepsBetween("allows a criterion in float", function(output, convert)
    local wide = output:type():find("Cuda") and "torch.CudaTensor" or "torch.FloatTensor"
    local criterion = nn.MSECriterion():type(wide)
    return (criterion:backward(output:type(wide), convert(clean):type(wide)) * 0.5):typeAs(output)
  end)
  stepsBetween("allows formulas that are not linear", function(output, convert)
    local gradient = mse(convert, output)
    return gradient:clone():add(1e-7):clamp(-1, -1e-8)
  end)
  stepsBetween("is not disturbed by a script that looks at the gradient", function(output, convert)
    local gradient = mse(convert, output)
    torch.serialize({ gradient:norm(), gradient[1][1][1][1], tostring(gradient[1][1]), gradient })
    gradient[1][1]:apply(function() end)
    return gradient
  end)

  it("gets float's gradient on two devices", function()
    local results = {}
    for i, class in ipairs(PAIRS[2]) do
      local net = restorer:clone():half():type(class)
      net = nn.DataParallelTable(1):add(net, { 1, support.deviceCount })
      local gradients, input = select(2, net:getParameters()):zero(), rounded(images):type(class)
      local criterion = nn.MSECriterion():type(class)
      net:backward(input, criterion:backward(net:forward(input), rounded(clean):type(class)), 1024)
      results[i] = gradients
    end
    near(results[2], results[1])
  end)
end)
