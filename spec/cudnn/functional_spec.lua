local cudnn = require("cudnn")
local support = require("spec.support")

local F, handle = cudnn.functional, cudnn.getHandle()

describe("cudnn.functional", function()
  for _, target in ipairs(support.targets()) do
    -- Runs a layer, and gives its input, output, gradOutput, and tensors for the function's results.
    local function pass(layer, ...)
      local x = target.tensor(torch.randn(...))
      layer:type(target.type):zeroGradParameters()
      local y = layer:forward(x)
      local dy = target.tensor(torch.randn(y:size()))
      layer:backward(x, dy)
      return x, y, dy, y:clone():fill(7), x:clone():fill(7)
    end

    local function close(expected, actual)
      assert.all_close(expected, actual, 4 * target.tolerance)
    end

    it("convolves as the layer does on " .. target.name, function()
      for _, size in ipairs({ { 2, 3, 7, 6 }, { 3, 7, 6 } }) do
        local layer = cudnn.SpatialConvolution(3, 4, 2, 3, 1, 2, 0, 1)
        local x, y, dy, out, dx = pass(layer, table.unpack(size))
        F.Convolution2D_updateOutput(handle, x, layer.weight, out, 2, 1, 1, 0)
        F.bias2D_updateOutput(handle, layer.bias, out)
        F.Convolution2D_updateGradInput(handle, x, layer.weight, y, dy, dx, 2, 1, 1, 0)
        local dw, db = layer.gradWeight:clone(), layer.gradBias:clone()
        F.Convolution2D_accGradParameters(handle, x, dw, dy, 2, 1, 1, 0, 2, 0.5)
        F.bias2D_accGradParameters(handle, dy, db, 3, 0)
        close(y, out)
        close(layer.gradInput, dx)
        close(layer.gradWeight * 2.5, dw)
        close(layer.gradBias * 3, db)
      end
    end)

    it("pools as the layers do on " .. target.name, function()
      for _, kind in ipairs({ "Max", "Average" }) do
        local layer = cudnn["Spatial" .. kind .. "Pooling"](2, 3, 1, 2, 0, 1):ceil()
        local x, y, dy, out, dx = pass(layer, 2, 3, 6, 5)
        F[kind .. "Pooling2D_updateOutput"](handle, x, out, 3, 2, 2, 1, 1, 0, true)
        F[kind .. "Pooling2D_updateGradInput"](handle, x, y, dy, dx, 3, 2, 2, 1, 1, 0, true)
        close(y, out)
        close(layer.gradInput, dx)
      end
    end)

    it("has the activations on " .. target.name, function()
      for _, name in ipairs({ "ReLU", "Tanh", "Sigmoid", "SoftMax", "LogSoftMax" }) do
        local layer = cudnn[name]()
        local x, y, dy, out, dx = pass(layer, 3, 5)
        F[name .. "_updateOutput"](handle, x, out)
        F[name .. "_updateGradInput"](handle, x, y, dy, dx)
        close(y, out)
        close(layer.gradInput, dx)
      end
    end)
  end

  it("names what it cannot do", function()
    assert.error_matches(function()
      F.Pooling_updateOutput(handle, "MEDIAN", torch.ones(1, 2, 2), torch.Tensor(), 2, 2, 2, 2)
    end, "expected a pooling mode of cuDNN, got MEDIAN")
    assert.error_matches(function()
      cudnn.errcheck("cudnnAddTensor")
    end, "cudnnAddTensor cannot be called from Lua")
  end)
end)
