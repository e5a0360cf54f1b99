-- The recurrent layers' numbers: against a plain reference, and against finite differences.

local cudnn = require("cudnn")
local gt = require("gt")
local reference = require("spec.cudnn.rnn_reference")
local support = require("spec.support")

local STATES = { "hiddenInput", "cellInput", "gradHiddenOutput", "gradCellOutput" }

-- Values that every floating type holds exactly.
local function draw(...)
  return torch.DoubleTensor(...):uniform(-64, 64):round():div(64)
end

-- A double-precision layer with all its states given, an input and a gradient for its output.
local function example(class, inputs, units, layers, steps, batch)
  torch.manualSeed(units + steps)
  local rnn = cudnn[class](inputs, units, layers):double()
  rnn.weight:copy(draw(rnn.weight:size(1))):div(2 ^ math.floor(math.log(units, 4)))
  for _, name in ipairs(STATES) do
    rnn[name] = draw(layers * rnn.numDirections, batch, units)
  end
  return rnn, draw(steps, batch, inputs), draw(steps, batch, rnn.numDirections * units)
end

local function train(rnn, input, gradOutput)
  rnn:zeroGradParameters()
  rnn:forward(input)
  rnn:backward(input, gradOutput)
  return rnn
end

local function assertSame(expected, actual, tolerance)
  for _, name in ipairs({
    "output",
    "hiddenOutput",
    "cellOutput",
    "gradInput",
    "gradHiddenInput",
    "gradCellInput",
    "gradWeight",
  }) do
    assert.all_close(expected[name], actual[name], tolerance)
  end
end

local function assertMatchesReference(rnn, input)
  local output, hidden, cell = reference(rnn, input, rnn.hiddenInput, rnn.cellInput)
  assert.all_close(output, rnn:forward(input), 1e-12)
  assert.all_close(hidden, rnn.hiddenOutput, 1e-12)
  if rnn.mode == "CUDNN_LSTM" then
    assert.all_close(cell, rnn.cellOutput, 1e-12)
  end
end

local function assertGradients(rnn, input, gradOutput)
  local lstm = rnn.mode == "CUDNN_LSTM"
  local function loss()
    torch.manualSeed(1)
    return rnn:forward(input):dot(gradOutput)
      + rnn.hiddenOutput:dot(rnn.gradHiddenOutput)
      + (lstm and rnn.cellOutput:dot(rnn.gradCellOutput) or 0)
  end
  torch.manualSeed(1)
  train(rnn, input, gradOutput)
  for _, pair in ipairs({
    { input, rnn.gradInput },
    { rnn.weight, rnn.gradWeight },
    { rnn.hiddenInput, rnn.gradHiddenInput },
    lstm and { rnn.cellInput, rnn.gradCellInput } or nil,
  }) do
    local flat, slopes = pair[1]:view(-1), {}
    for i = 1, flat:size(1) do
      local value = flat[i]
      flat[i] = value + 1e-6
      local above = loss()
      flat[i] = value - 1e-6
      slopes[i] = (above - loss()) / 2e-6
      flat[i] = value
    end
    assert.all_close(slopes, pair[2]:view(-1), 1e-7)
  end
end

local function assertAgrees(target, ...)
  local expected, input, gradOutput = example(...)
  local rnn = example(...):type(target.type)
  train(rnn, target.tensor(input), target.tensor(gradOutput))
  assertSame(train(expected, input, gradOutput), rnn, 2 * target.tolerance)
end

describe("a recurrent layer", function()
  for _, class in ipairs({ "RNNReLU", "RNNTanh", "LSTM", "GRU", "BLSTM", "BGRU" }) do
    -- A single step always goes the way of layers too large for one kernel.
    for _, steps in ipairs({ 1, 4 }) do
      it(("follows the equations of %s over %d steps"):format(class, steps), function()
        assertMatchesReference(example(class, 5, 7, 3, steps, 3))
      end)

      it(("has the gradients of %s over %d steps"):format(class, steps), function()
        assertGradients(example(class, 2, 3, 2, steps, 2))
      end)
    end
  end

  it("follows the equations at 65 inputs and two layers of 128", function()
    assertMatchesReference(example("LSTM", 65, 128, 2, 6, 2))
  end)

  it("gives wide biases the gradient that the weights of a constant input get", function()
    local rnn, input, gradOutput = example("RNNTanh", 1, 300, 1, 3, 2)
    train(rnn, input:fill(1), gradOutput)
    for _, bias in ipairs(rnn.gradWeight:sub(-600, -1):split(300)) do
      assert.all_close(rnn.gradWeight:sub(1, 300), bias, 1e-12)
    end
  end)

  it("takes its cell and directions from its fields", function()
    local rnn, input = example("BGRU", 3, 4, 2, 3, 2)
    rnn.mode = "CUDNN_RNN_TANH"
    assertMatchesReference(rnn:reset(), input)
  end)

  it("has the gradients of the dropout that it drew", function()
    local rnn, input, gradOutput = example("BGRU", 2, 3, 3, 3, 2)
    rnn.dropout = 0.4
    assertGradients(rnn, input, gradOutput)
  end)

  for _, target in ipairs(support.targets()) do
    describe("on " .. target.name, function()
      for _, class in ipairs({ "RNNReLU", "RNNTanh", "BLSTM", "BGRU" }) do
        it("agrees with doubles as a small " .. class, function()
          assertAgrees(target, class, 5, 7, 2, 6, 3)
        end)
      end

      if target.cuda then
        it("agrees with doubles when too large for one kernel", function()
          assertAgrees(target, "BLSTM", 9, 171, 1, 3, 2)
          assertAgrees(target, "GRU", 9, 203, 1, 3, 2)
        end)
      end

      if target.cuda and target.kind ~= "BFloat16" then
        it("agrees with doubles at sizes that fill a GPU's registers", function()
          assertAgrees(target, "LSTM", 4, target.kind == "Double" and 90 or 128, 1, 5, 2)
        end)
      end

      if target.kind == "Float" then
        it("agrees with doubles at odd sizes and with more samples than a GPU has cores", function()
          assertAgrees(target, "LSTM", 3, 1, 1, 3, 300)
          assertAgrees(target, "LSTM", 3, 149, 1, 4, 2)
          assertAgrees(target, "GRU", 3, 101, 1, 4, 1)
          assertAgrees(target, "RNNTanh", 3, 250, 1, 4, 2)
        end)

        it("agrees with doubles at two layers of 128 over 50 steps of 50 samples", function()
          local expected, input, gradOutput = example("LSTM", 65, 128, 2, 50, 50)
          local rnn = example("LSTM", 65, 128, 2, 50, 50):type(target.type)
          train(expected, input, gradOutput)
          train(rnn, target.tensor(input), target.tensor(gradOutput))
          for _, name in ipairs({ "output", "gradInput", "gradWeight" }) do
            local difference = (rnn[name]:double() - expected[name]):abs():max()
            assert.is_true(difference < target.tolerance * torch.abs(expected[name]):max(), name)
          end
        end)

        it("takes weights at any offset, and strided sequences", function()
          local expected, input, gradOutput = example("BLSTM", 5, 7, 2, 6, 3)
          local rnn = example("BLSTM", 5, 7, 2, 6, 3):type(target.type)
          local count = rnn.weight:size(1)
          rnn.weight = target.tensor(count + 1):narrow(1, 2, count):copy(rnn.weight)
          rnn.gradWeight = target.tensor(count + 3):narrow(1, 4, count)
          local function strided(t)
            return target.tensor(t:transpose(1, 3)):transpose(1, 3)
          end
          train(rnn, strided(input), strided(gradOutput))
          assertSame(train(expected, input, gradOutput), rnn, target.tolerance)
        end)
      end

      if target.kind == "Float" and target.cuda then
        for _, units in ipairs({ 7, 171 }) do
          it(("gives the same when replayed, with %d units"):format(units), function()
            local expected, input, gradOutput = example("BLSTM", 5, units, 2, 3, 3)
            local rnn = example("BLSTM", 5, units, 2, 3, 3):cuda()
            local x, dy, before = input:cuda(), gradOutput:cuda(), gt.counts().replayedLaunches
            for _ = 1, 6 do
              train(rnn, x:copy(input:uniform(-1, 1)), dy)
              gt.flush()
            end
            assertSame(train(expected, input, gradOutput), rnn, target.tolerance)
            assert.is_true(gt.counts().replayedLaunches > before)
          end)
        end
      end

      if target.kind == "Half" then
        it("keeps the cell state in float between steps", function()
          for _, units in ipairs({ 7, 171 }) do
            local rnn = cudnn.LSTM(1, units, 1):type(target.type)
            rnn.weight:zero()
            local input, forget, candidate = table.unpack(rnn:biases()[1])
            input:fill(0)
            forget:fill(30)
            candidate:fill(30)
            rnn.cellInput = target.tensor(1, 1, units):fill(2048)
            rnn:forward(target.tensor(8, 1, 1):zero()) -- adds 0.5 a step, where halves are 2 apart
            assert.all_close(torch.Tensor(1, 1, units):fill(2052), rnn.cellOutput)
          end
        end)
      end
    end)
  end
end)
