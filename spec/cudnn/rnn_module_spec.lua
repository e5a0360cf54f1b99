-- The recurrent layers as modules: options, states, packed sequences, saving and errors.

local cudnn = require("cudnn")
local support = require("spec.support")

local function twin(rnn, fields)
  local other = rnn:clone()
  for name, value in pairs(fields or {}) do
    other[name] = value
  end
  return other
end

describe("a recurrent module", function()
  for _, target in ipairs(support.targets()) do
    local function layer(class, ...)
      return cudnn[class](...):type(target.type)
    end
    local function random(...)
      return target.tensor(...):uniform(-1, 1)
    end
    local function near(expected, actual)
      assert.all_close(expected, actual, target.tolerance)
    end

    if target.kind == "Float" then
      describe("on " .. target.name, function()
        before_each(function()
          torch.manualSeed(3)
        end)

        it("takes the batch first", function()
          for _, class in ipairs({ "LSTM", "BGRU" }) do
            local rnn = layer(class, 3, 4, 2, true)
            local plain = twin(rnn, { batchFirst = false })
            local x, dy = random(2, 5, 3), random(2, 5, 4 * rnn.numDirections)
            near(plain:forward(x:transpose(1, 2)):transpose(1, 2), rnn:forward(x))
            plain:backward(x:transpose(1, 2), dy:transpose(1, 2))
            near(plain.gradInput:transpose(1, 2), rnn:backward(x, dy))
            near(plain.gradWeight, rnn.gradWeight)
            near(plain.hiddenOutput, rnn.hiddenOutput)
            assert.is_true(rnn.output:isContiguous() and rnn.gradInput:isContiguous())
          end
        end)

        it("remembers its states until they are reset, or the batch changes", function()
          local rnn, x = layer("LSTM", 3, 4, 2, false, 0, true), random(6, 2, 3)
          local whole = twin(rnn, { rememberStates = false }):forward(x)
          near(whole:narrow(1, 1, 4), rnn:forward(x:narrow(1, 1, 4)))
          assert.error_matches(function()
            rnn:forward(torch.DoubleTensor(2, 2, 3))
          end, "got a torch.DoubleTensor")
          near(whole:narrow(1, 5, 1), rnn:forward(x:narrow(1, 5, 1)))
          near(whole:narrow(1, 6, 1), rnn:forward(x:narrow(1, 6, 1)))
          rnn:resetStates()
          near(whole, rnn:forward(x))
          near(whole:narrow(2, 2, 1), rnn:forward(x:narrow(2, 2, 1)))
        end)

        it("takes its own results as states and as input", function()
          local rnn = layer("BLSTM", 8, 4, 1)
          rnn:forward(random(3, 2, 8))
          local apart = twin(
            rnn,
            { hiddenInput = rnn.hiddenOutput:clone(), cellInput = rnn.cellOutput:clone() }
          )
          rnn.hiddenInput, rnn.cellInput = rnn.hiddenOutput, rnn.cellOutput
          near(apart:forward(rnn.output:clone()), rnn:forward(rnn.output))
          rnn = layer("GRU", 4, 4, 1)
          rnn:forward(random(3, 2, 4))
          near(twin(rnn):forward(rnn.hiddenOutput:clone()), rnn:forward(rnn.hiddenOutput))
        end)

        it("accumulates with a scale, whatever became of output and gradInput", function()
          local rnn, x, dy = layer("GRU", 3, 4, 2), random(5, 2, 3), random(5, 2, 4)
          rnn:forward(x)
          rnn:backward(x, dy)
          local once = rnn.gradWeight:clone()
          rnn:forward(x):zero()
          rnn.gradInput = nil
          rnn:backward(x, dy, 2)
          near(once * 3, rnn.gradWeight)
          rnn:forward(x)
          rnn:accGradParameters(x, dy * 2, -1)
          near(once, rnn.gradWeight)
        end)

        it("drops out between layers, and only in training", function()
          local rnn, x = layer("RNNReLU", 1, 1, 2, false, 0.25), target.tensor(40, 50, 1):fill(3)
          rnn.weight:zero()
          rnn:weights()[1][1]:fill(1)
          rnn:weights()[2][1]:fill(1)
          local output = rnn:forward(x):clone():float()
          local kept = output:gt(0):float()
          near(kept * 4, output)
          assert.is_true(math.abs(kept:mean() - 0.75) < 0.05)
          near(kept / 0.75, rnn:backward(x, x / 3))
          assert.is_false(output:equal(rnn:forward(x):float()))
          rnn:evaluate()
          near(x, rnn:forward(x))
        end)

        it("runs packed sequences as it runs each alone", function()
          local lengths = { 6, 4, 4, 1 }
          for _, class in ipairs({ "BLSTM", "BGRU" }) do
            local rnn, x, dy = layer(class, 3, 4, 2), random(6, 4, 3), random(6, 4, 8)
            local alone, packed = twin(rnn), cudnn.RNN:packPaddedSequence(x, lengths)
            assert.same({ 4, 3, 3, 3, 1, 1 }, packed[2])
            local y, unpacked = cudnn.RNN:padPackedSequence({ rnn:forward(packed), packed[2] })
            assert.same(lengths, unpacked)
            rnn:backward(packed, cudnn.RNN:packPaddedSequence(dy:transpose(1, 2), lengths, true)[1])
            local dx = cudnn.RNN:padPackedSequence({ rnn.gradInput, packed[2] })
            for i, length in ipairs(lengths) do
              local function own(t)
                return t:sub(1, length, i, i)
              end
              near(alone:forward(own(x)), own(y))
              near(alone:backward(own(x), own(dy)), own(dx))
              near(alone.hiddenOutput, rnn.hiddenOutput:narrow(2, i, 1))
            end
            near(alone.gradWeight, rnn.gradWeight)
            assert.equal(0, y:sub(2, 6, 4, 4):norm())
          end
        end)

        it("works after clearState, saving and a change of type", function()
          local rnn, x = layer("LSTM", 3, 4, 2), random(5, 2, 3)
          local output = rnn:forward(x):clone()
          rnn:backward(x, output)
          local loaded = torch.deserialize(torch.serialize(rnn:clearState()))
          assert.equal(0, loaded.reserve:nElement() + loaded.hiddenOutput:nElement())
          near(output, loaded:forward(x))
          near(output, loaded:double():forward(x:double()))
        end)
      end)
    end
  end

  it("gives views of its matrices and then its biases, in order", function()
    local rnn = cudnn.BGRU(5, 2, 2):double()
    local place, sizes = 1, {}
    for _, views in ipairs({ rnn:weights(), rnn:biases() }) do
      assert.equal(4, #views)
      for _, own in ipairs(views) do
        assert.equal(6, #own)
        sizes[#sizes + 1] = { own[3]:size(1), own[4]:size(1) }
        for _, view in ipairs(own) do
          assert.equal(torch.pointer(rnn.weight:storage()), torch.pointer(view:storage()))
          assert.equal(place, view:storageOffset())
          place = place + view:size(1)
        end
      end
    end
    assert.equal(rnn.weight:size(1), place - 1)
    assert.same(
      { { 10, 4 }, { 10, 4 }, { 8, 4 }, { 8, 4 }, { 2, 2 } },
      { table.unpack(sizes, 1, 5) }
    )
  end)

  describe("names what is wrong with", function()
    local rnn, x, dy
    before_each(function()
      rnn = cudnn.LSTM(3, 4, 2):float()
      x, dy = torch.FloatTensor(5, 2, 3):zero(), torch.FloatTensor(5, 2, 4):zero()
    end)

    local function refuses(text, call, ...)
      local ok, message = pcall(call, ...)
      assert.is_false(ok)
      assert.matches(text, message, 1, true)
    end

    it("its arguments", function()
      refuses("positive number as hiddenSize, got nil", cudnn.GRU, 3)
      refuses("positive number as numLayers, got 0", cudnn.GRU, 3, 4, 0)
      refuses("dropout in [0, 1), got 1", cudnn.GRU, 3, 4, 2, false, 1)
    end)

    it("its fields", function()
      refuses("of 304 elements, got a 5 one", rnn.forward, twin(rnn, { weight = x.new(5) }), x)
      refuses("call reset() after changing", rnn.forward, twin(rnn, { mode = "CUDNN_GRU" }), x)
      refuses("as mode, got LSTM", rnn.forward, twin(rnn, { mode = "LSTM" }), x)
      refuses("agree with bidirectional", rnn.forward, twin(rnn, { numDirections = 2 }), x)
      refuses("dropout in [0, 1), got -1", rnn.forward, twin(rnn, { dropout = -1 }), x)
    end)

    it("an input", function()
      refuses("(3 -> 4, 2 layers): expected a steps x batch x 3 input", rnn.forward, rnn, dy)
      refuses("got a 2x3 torch.FloatTensor", rnn.forward, rnn, x[1])
      refuses("got nil", rnn.forward, rnn, nil)
      refuses("expected a torch.FloatTensor, got a torch.Double", rnn.forward, rnn, x:double())
    end)

    it("a state", function()
      rnn.hiddenInput = x.new(2, 3, 4)
      refuses("hiddenInput of size 2x2x4, got 2x3x4", rnn.forward, rnn, x)
      rnn.hiddenInput, rnn.cellInput = nil, 0
      refuses("a tensor as cellInput, got a number", rnn.forward, rnn, x)
      rnn.cellInput, rnn.gradCellOutput = nil, x.new(2, 4)
      rnn:forward(x)
      refuses("gradCellOutput of size 2x2x4, got 2x4", rnn.backward, rnn, x, dy)
    end)

    it("a backward call", function()
      refuses("backward was called before forward", rnn.backward, rnn, x, dy)
      rnn:forward(x)
      refuses("gradOutput of size 5x2x4, got 5x2x3", rnn.backward, rnn, x, x)
      refuses("5 steps of 2 samples, got 2 of 5", rnn.backward, rnn, x:transpose(1, 2), dy)
    end)

    it("a packed sequence", function()
      refuses("never grow, got 2 after 1", rnn.forward, rnn, { x.new(3, 3), { 1, 2 } })
      refuses("input of size 3x3, got 4x3", rnn.forward, rnn, { x.new(4, 3), { 2, 1 } })
      refuses("never grow, got 3 at position 2", rnn.packPaddedSequence, rnn, x, { 2, 3 })
      refuses(
        "2 lengths of at most 5, got 2 of at most 6",
        rnn.packPaddedSequence,
        rnn,
        x,
        { 6, 1 }
      )
      refuses("matrix of 3 packed rows", rnn.padPackedSequence, rnn, { x.new(4, 3), { 2, 1 } })
    end)
  end)
end)
