-- Habits of Torch7's nn and cudnn on which its programs rely, and the arguments that are refused.

local cudnn = require("cudnn")
local refuses = require("spec.support.refuses")
local scratch = require("spec.lua.scratch")
local support = require("spec.support")

describe("as in Torch7", function()
  it("a container adds no argument to its children's methods", function()
    for _, method in ipairs({ "zeroGradParameters", "training", "evaluate" }) do
      local child, count = nn.Identity(), nil
      child[method] = function(_, ...)
        count = select("#", ...)
      end
      local model = nn.Sequential():add(child)
      model[method](model)
      assert.equal(0, count)
    end
  end)

  it("ConcatTable passes back a table of gradients in its branches' type", function()
    local input = { torch.FloatTensor({ 1, 2 }), { torch.FloatTensor({ 3 }) } }
    local fork = nn.ConcatTable():add(nn.Identity()):add(nn.Identity())
    local gradInput = fork:backward(input, fork:forward(input))
    assert.equal("torch.FloatTensor", gradInput[1]:type())
    assert.all_close({ 2, 4 }, gradInput[1])
    assert.all_close({ 6 }, gradInput[2][1])
  end)

  it("layers that join give their own type, whatever they are given", function()
    local joined = nn.JoinTable(1):forward({ torch.LongTensor({ 1 }), torch.FloatTensor({ 2 }) })
    assert.equal("torch.DoubleTensor", joined:type())
    assert.all_close({ 1, 2 }, joined)
    local input = torch.FloatTensor({ { 1 }, { 2 } })
    for _, model in ipairs({ nn.Concat(1), nn.DepthConcat(1), nn.Parallel(1, 1) }) do
      local output = model:add(nn.Identity()):add(nn.Identity()):forward(input)
      assert.equal("torch.DoubleTensor", output:type())
      assert.all_close({ 1, 2 }, output:view(-1):narrow(1, 1, 2))
    end
  end)

  it("SpatialSubSampling runs with the weights of early files", function()
    local layer = nn.SpatialSubSampling(3, 2, 2, 2, 2)
    layer.weight, layer.gradWeight = torch.Tensor(3, 2, 2):fill(0.25), torch.zeros(3, 2, 2)
    layer.bias:zero()
    local input = torch.ones(3, 4, 4)
    assert.all_close(torch.ones(3, 2, 2), layer:forward(input))
    layer:backward(input, layer.output)
    assert.equal(48, layer.gradWeight:sum())
  end)

  it("RReLU draws a slope only for each element that is not positive", function()
    for _, name in ipairs({ "torch.DoubleTensor", "torch.FloatTensor" }) do
      torch.manualSeed(1)
      local first, second, after = torch.uniform(0.1, 0.3), torch.uniform(0.1, 0.3), torch.uniform()
      torch.manualSeed(1)
      local layer = nn.RReLU(0.1, 0.3):type(name)
      local output = layer:forward(torch.Tensor({ 2, -1, 3, 0 }):type(name))
      assert.all_close({ 2, -first, 3, 0 }, output, 1e-7)
      assert.all_close({ 1, first, 1, second }, layer.noise, 1e-7)
      assert.equal(after, torch.uniform())
    end
  end)

  it("StochasticGradient writes through whatever print is now", function()
    local trainer = nn.StochasticGradient(nn.Linear(1, 1), nn.MSECriterion())
    local stock, lines = print, {}
    finally(function()
      _G.print = stock
    end)
    _G.print = function(line)
      lines[#lines + 1] = line
    end
    trainer.maxIteration = 1
    trainer:train({
      { torch.ones(1), torch.ones(1) },
      size = function()
        return 1
      end,
    })
    assert.equal(4, #lines)
  end)

  it("ParallelCriterion wants no target for a criterion that may do without", function()
    local own = nn.Criterion()
    function own.updateOutput(_, input, target)
      return target == nil and input:sum()
    end
    function own.updateGradInput(_, input)
      return input:clone():fill(1)
    end
    local both, x = nn.ParallelCriterion():add(own, 2):add(nn.L1Cost()), torch.Tensor({ 1, -3 })
    assert.equal(0, both:forward({ x, x }, {}))
    assert.same({ 2, 2 }, both:backward({ x, x }, {})[1]:totable())
    assert.error_matches(function()
      both:add(nn.MSECriterion()):forward({ x, x, x }, {})
    end, "the target to have an entry for criterion 3")
  end)

  it("Concat may be given its dimension twice", function()
    local twice = nn.Concat(2, 2):add(nn.Identity()):add(nn.Identity())
    assert.same({ { 5, 5 } }, twice:forward(torch.Tensor({ { 5 } })):totable())
  end)

  it("isTypeOf counts a class among its own objects, which gtrun's checks do not", function()
    assert.is_true(torch.isTypeOf(nn.Linear, "nn.Linear"))
    assert.is_true(torch.isTypeOf(nn.Linear, "nn.Module"))
    assert.is_false(torch.isTypeOf(nn.Linear, "nn.Tanh"))
    assert.is_false(torch.isTypeOf("text", "nn.Module"))
    assert.error_matches(function()
      require("gt").shareBuffers(nn.Sequential)
    end, "expected")
  end)

  it("isTypeOf takes an object for its class", function()
    assert.is_true(torch.isTypeOf(torch.FloatTensor(1), torch.FloatTensor(2)))
    assert.is_false(torch.isTypeOf(torch.FloatTensor(1), torch.DoubleTensor(2)))
    assert.is_true(torch.isTypeOf(cudnn.SpatialBatchNormalization(1), "cudnn.BatchNormalization"))
  end)

  for _, target in ipairs(support.targets()) do
    it("cudnn's softmax spans a sample on " .. target.name, function()
      for _, name in ipairs({ "SoftMax", "LogSoftMax" }) do
        for rows, size in ipairs({ { 2, 5, 3 }, { 2, 5, 3, 2 } }) do
          local input = target.tensor(torch.randn(torch.LongStorage(size)))
          local gradOutput, matrix = input:clone():cos(), input:view(rows, -1)
          local plain = nn[name]():type(target.type)
          local expected = plain:forward(matrix):viewAs(input)
          local gradient = plain:backward(matrix, gradOutput:view(rows, -1)):viewAs(input)
          for _, layer in ipairs({ cudnn[name](), cudnn.convert(nn[name](), cudnn) }) do
            assert.all_close(expected, layer:type(target.type):forward(input), target.tolerance)
            assert.all_close(gradient, layer:backward(input, gradOutput), target.tolerance)
          end
          local byPixel = cudnn["Spatial" .. name]():type(target.type):forward(input)
          assert.all_close(plain:forward(input), byPixel, target.tolerance)
        end
      end
    end)

    it("a grouped transposed convolution is its groups side by side on " .. target.name, function()
      local layer = cudnn.SpatialFullConvolution(4, 6, 3, 3, 2, 2, 1, 1, 1, 1, 2):type(target.type)
      local input = target.tensor(torch.randn(2, 4, 3, 3))
      local output = layer:forward(input)
      layer:backward(input, output)
      local half = nn.SpatialFullConvolution(2, 3, 3, 3, 2, 2, 1, 1, 1, 1):type(target.type)
      half.weight:copy(layer.weight:narrow(1, 3, 2))
      half.bias:copy(layer.bias:narrow(1, 4, 3))
      local own, tolerance = input:narrow(2, 3, 2), 4 * target.tolerance
      assert.all_close(half:forward(own), output:narrow(2, 4, 3), tolerance)
      assert.all_close(half:backward(own, half.output), layer.gradInput:narrow(2, 3, 2), tolerance)
      assert.all_close(half.gradWeight, layer.gradWeight:narrow(1, 3, 2), tolerance)
    end)
  end

  it("cudnn's softmax still spans a sample when it is loaded without a GPU", function()
    local folder = scratch.directory()
    torch.save(folder .. "/layer.t7", cudnn.SoftMax())
    local script = ("print(torch.load(%q):forward(torch.ones(1, 1, 2, 2)):max())"):format(
      folder .. "/layer.t7"
    )
    local output = support.gtrun("-e " .. support.quote(script), "CUDA_VISIBLE_DEVICES=")
    paths.rmall(folder, "yes")
    assert.matches("0.25\n$", output)
  end)
end)

describe("an argument that would be ignored", function()
  it("is refused by a constructor", function()
    refuses("nn.SoftMax takes no arguments, and would ignore argument 1, -1", nn.SoftMax, -1)
    refuses("argument 1, a nn.Tanh", nn.Sequential, nn.Tanh())
    refuses(
      "at most 6 arguments, and would ignore argument 7",
      nn.SpatialMaxPooling,
      2,
      2,
      2,
      2,
      0,
      0,
      2
    )
    refuses("argument 11", nn.SpatialDilatedConvolution, 2, 2, 3, 3, 1, 1, 0, 0, 2, 2, 2)
    refuses("argument 7", cudnn.LSTM, 2, 2, 1, false, 0, false, true)
    refuses("argument 2, 3", nn.SpatialUpSamplingNearest, 2, 3)
    refuses("argument 2", nn.MSECriterion, true, "none")
  end)

  it("is accepted where it could change nothing, and by a script's class", function()
    local Mine = torch.class("spec.Mine", "nn.Identity", {})
    local input = torch.Tensor({ -1, 2 })
    assert.all_close(torch.tanh(input), cudnn.Tanh(true):forward(input))
    assert.all_close({ 0, 2 }, nn.ReLU(nil, true):forward(input))
    assert.equal(input, nn.ConcatTable(2):add(Mine.new({}, 2)):forward(input)[1])
  end)

  it("is honoured as a convolution's groups", function()
    local layer = nn.SpatialConvolution(4, 6, 3, 3, 1, 1, 1, 1, 2)
    assert.same({ 6, 2, 3, 3 }, layer.weight:size():totable())
    assert.same({ 6, 5, 5 }, layer:forward(torch.ones(4, 5, 5)):size():totable())
  end)

  it("is refused by a tensor", function()
    local x = torch.range(1, 6):view(2, 3)
    local function subscript(key)
      return x[key]
    end
    refuses("a range is {first, last}, with no step", subscript, { {}, { 1, 3, 2 } })
    refuses("a mask of bytes or a LongTensor, got", subscript, torch.Tensor({ 2, 1 }))
    assert.all_close({ { 4, 5, 6 }, { 1, 2, 3 } }, subscript(torch.LongTensor({ 2, 1 })))
    refuses("narrow takes 3 arguments, and would ignore argument 4", x.narrow, x, 2, 1, 2, 2)
    refuses("transpose takes 2 arguments", x.transpose, x, 2, 1, 3)
    refuses("dim takes 0 arguments", x.dim, x, 1)
    refuses("cuda takes no device", x.cuda, x, 2)
    refuses("split takes nothing after the dimension", x.split, x, 1, 1, 1)
    refuses("always the 2-norm", require("gt").clipGradNorm, x, 1, math.huge)
  end)
end)
