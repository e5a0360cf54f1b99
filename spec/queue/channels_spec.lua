local core = require("gtrun.core")
local harness = require("spec.nn.harness")
local support = require("spec.support")

-- The same values, held channels-last.
local function tagged(x)
  return core.nn.pad(x.new(), x, 0, 0, 0, 0, 0)
end

describe("joining and cutting channels", function()
  for _, target in ipairs(support.targets("all")) do
    local function images(count, channels)
      return torch.Tensor(count, channels, 3, 2):random(99):type(target.type)
    end

    it("joins images however they are held on " .. target.name, function()
      for _, counts in ipairs({
        { 8, 16 },
        { 4, 1, 3 },
        { 2, 2, 2, 2, 2, 2, 2, 2, 6 },
        { 2, 2, 2, 2, 2, 2, 2, 2, 2, 2 },
      }) do
        local parts, expected = {}, {}
        for i, channels in ipairs(counts) do
          local x = images(2, channels)
          parts[i], expected[i] = i == 3 and x or tagged(x), x:double()
        end
        assert.all_close(torch.cat(expected, 2), torch.cat(parts, 2), 0)
        local first = tagged(parts[1])
        assert.all_close(expected[1]:repeatTensor(1, 2, 1, 1), first:cat(first, first, 2), 0)
      end
    end)

    it("copies any window of held images on " .. target.name, function()
      local x = images(3, 16)
      for _, window in ipairs({
        { {}, { 9, 16 } },
        { {}, { 2, 4 } },
        { { 2, 3 }, { 5, 5 } },
        { { 3 }, { 1, 6 } },
        { {}, { 3, 6 }, { 2, 3 } },
        { {}, { 3, 6 }, {}, { 1 } },
      }) do
        local part = tagged(x)[window]
        assert.all_close(x[window], part.new():resizeAs(part):copy(part), 0)
      end
      local turned = tagged(x):narrow(2, 1, 2):transpose(2, 4)
      assert.all_close(x:narrow(2, 1, 2):transpose(2, 4), images(3, 2):copy(turned), 0)
    end)
  end

  local function network()
    local function branch(planes)
      return nn.Sequential()
        :add(nn.SpatialReflectionPadding(1))
        :add(nn.SpatialConvolution(4, planes, 3, 3))
        :add(nn.ReLU(true))
    end
    return nn.Sequential()
      :add(nn.SpatialConvolution(4, 4, 1, 1))
      :add(nn.Concat(2):add(nn.Identity()):add(branch(4)):add(branch(2)))
      :add(nn.SpatialConvolution(10, 4, 1, 1))
      :add(nn.ConcatTable():add(branch(2)):add(branch(4)))
      :add(nn.JoinTable(2))
      :add(nn.SpatialConvolution(6, 2, 1, 1))
  end

  it("gives a branching network the CPU's gradients, in one pass or two", function()
    require("cunn")
    local model, x, dy = network(), harness.values(2, 4, 3, 5), harness.values(2, 2, 3, 5)
    local copy = model:clone():cuda()
    local expected, actual = select(2, model:getParameters()), select(2, copy:getParameters())
    model:forward(x)
    model:backward(x, dy)
    x, dy = x:cuda(), dy:cuda()
    copy:forward(x)
    assert.all_close(model.gradInput, copy:backward(x, dy), 1e-5)
    copy:forward(x)
    copy:updateGradInput(x, dy)
    copy:accGradParameters(x, dy)
    assert.all_close(expected * 2, actual, 1e-5)
    assert.is_nil(copy:clearState():get(2)._scratch)
  end)

  it("takes no pass for an activation that works in place on a join", function()
    local x, y = torch.randn(2, 8, 6, 6), torch.randn(2, 24, 6, 6)
    local first, second, joined = tagged(x:cuda()), tagged(y:cuda()), torch.CudaTensor()
    local counts = require("spec.support.counted")(function()
      joined:cat(first, second, 2):cmax(0)
    end)
    assert.equal(2 * (x:nElement() + y:nElement()) * 4, counts.bytes)
    assert.all_close(torch.cat(x, y, 2):cmax(0), joined, 1e-6)
  end)

  it("converts no activation of it back", function()
    require("cunn")
    local model, x = network():cuda(), harness.values(2, 4, 3, 5):cuda()
    local before = core.counts().conversions
    model:backward(x, model:forward(x))
    assert.equal(before, core.counts().conversions)
  end)
end)
