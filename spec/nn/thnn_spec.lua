local harness = require("spec.nn.harness")
local support = require("spec.support")

local WINDOW = { 3, 2, 2, 1, 1, 0 }

local function with(list, ...)
  local all = { table.unpack(list) }
  for _, value in ipairs({ ... }) do
    all[#all + 1] = value
  end
  return all
end

-- A layer, its kernels' settings, and whether backward takes the output.
local PLAIN = {
  { nn.Abs(), {} },
  { nn.Square(), {} },
  { nn.Sigmoid(), {}, true },
  { nn.Tanh(), {}, true },
  { nn.SoftMax(), {}, true },
  { nn.LogSoftMax(), {}, true },
  { nn.LogSigmoid(), { torch.Tensor() } },
  { nn.SoftPlus(2), { 2, 20 }, true },
  { nn.ELU(0.5), { 0.5, false }, true },
  { nn.HardShrink(0.3), { 0.3 } },
  { nn.SoftShrink(0.3), { 0.3 } },
  { nn.HardTanh(-0.2, 0.4), { -0.2, 0.4, false } },
  { nn.LeakyReLU(0.2), { 0.2, false } },
  { nn.Threshold(0.1, -3), { 0.1, -3, false } },
  { nn.SpatialUpSamplingNearest(2), { 2 } },
  { nn.SpatialReflectionPadding(1, 2, 0, 3), { 1, 2, 0, 3 } },
  { nn.SpatialReplicationPadding(1, 2, 0, 3), { 1, 2, 0, 3 } },
  {
    nn.SpatialAveragePooling(table.unpack(WINDOW)):ceil():setCountExcludePad(),
    with(WINDOW, true, false),
  },
  { nn.SpatialMaxPooling(table.unpack(WINDOW)), { torch.LongTensor(), 3, 2, 2, 1, 1, 0, false } },
  {
    nn.SpatialDilatedMaxPooling(3, 2, 2, 1, 1, 0, 1, 2),
    { torch.LongTensor(), 3, 2, 2, 1, 1, 0, 1, 2, false },
  },
}

-- A layer, its kernels' settings, and how many scratch tensors updateGradInput takes.
local CONVOLUTIONS = {
  { nn.SpatialConvolutionMM(3, 2, table.unpack(WINDOW)), WINDOW, 2 },
  { nn.SpatialDilatedConvolution(3, 2, table.unpack(with(WINDOW, 1, 2))), with(WINDOW, 1, 2), 1 },
  { nn.SpatialFullConvolution(3, 2, table.unpack(with(WINDOW, 1, 0))), with(WINDOW, 1, 0), 1 },
}

describe("THNN", function()
  for _, target in ipairs(support.targets()) do
    local function values(...)
      return harness.values(...):type(target.type)
    end

    -- Runs the stock layer. Gives it, its input, its gradOutput and a caller of its kernels.
    local function reference(prototype, ...)
      local layer, x = prototype:clone():type(target.type), values(...)
      local dy = values(table.unpack(layer:forward(x):size():totable()))
      layer:backward(x, dy, 0.5)
      return layer,
        x,
        dy,
        function(pass, first, settings)
          local name = torch.type(layer):sub(4) .. "_" .. pass
          x.THNN[name](table.unpack(with(first, table.unpack(settings or {}))))
        end
    end

    local function same(expected, actual)
      assert.all_close(expected, actual, target.tolerance)
    end

    it("runs the layers without weights on " .. target.name, function()
      for _, row in ipairs(PLAIN) do
        local layer, x, dy, call = reference(row[1], 2, 3, 5, 6)
        local y, dx = x.new(), x.new()
        call("updateOutput", { x:cdata(), y:cdata() }, row[2])
        call("updateGradInput", { x, dy, dx, row[3] and y or nil }, row[2])
        same(layer.output, y)
        same(layer.gradInput, dx)
      end
    end)

    it("runs the convolutions on " .. target.name, function()
      for _, row in ipairs(CONVOLUTIONS) do
        local layer, x, dy, call = reference(row[1], 2, 3, 5, 6)
        local y, dx, spare = x.new(), x.new(), x.new()
        local dw, db = layer.weight:clone():zero(), layer.bias:clone():zero()
        call("updateOutput", { x, y, layer.weight, layer.bias, spare, spare }, row[2])
        local second = row[3] == 2 and spare or nil
        call("updateGradInput", { x, dy, dx, layer.weight, spare, second }, row[2])
        call("accGradParameters", { x, dy, dw, db, spare, spare }, with(row[2], 0.5))
        same(layer.output, y)
        same(layer.gradInput, dx)
        same(layer.gradWeight, dw)
        same(layer.gradBias, db)
      end
    end)

    it("runs Linear on " .. target.name, function()
      local layer, x, dy, call = reference(nn.Linear(4, 3), 2, 4)
      local w, b, y, dx = layer.weight, layer.bias, x.new(), x.new()
      local dw, db = w:clone():zero(), b:clone():zero()
      call("updateOutput", { x, y, w, b, x.new() })
      call("updateGradInput", { x, dy, dx, w })
      call("accGradParameters", { x, dy, dx, w, b, dw, db, x.new(), 0.5 })
      same(layer.output, y)
      same(layer.gradInput, dx)
      same(layer.gradWeight, dw)
      same(layer.gradBias, db)
    end)

    it("runs batch normalisation on " .. target.name, function()
      local layer, x, dy, call = reference(nn.BatchNormalization(4, 1e-3, 0.2), 5, 4)
      local w, y, dx = layer.weight, x.new(), x.new()
      local dw, db = w:clone():zero(), w:clone():zero()
      local mean = layer.running_mean:clone():zero()
      local kept = { mean, mean:clone():fill(1), mean.new(), mean.new(), true }
      call("updateOutput", { x, y, w, layer.bias }, with(kept, 0.2, 1e-3))
      call("backward", { x, dy, dx, dw, db, w }, with(kept, 0.5, 1e-3))
      same(layer.output, y)
      same(layer.running_var, kept[2])
      same(layer.save_std, kept[4])
      same(layer.gradInput, dx)
      same(layer.gradWeight, dw)
      same(layer.gradBias, db)
    end)

    it("runs the criteria on " .. target.name, function()
      for _, name in ipairs({ "Abs", "MSE", "SmoothL1", "DistKLDiv", "SoftMargin" }) do
        local criterion = nn[name .. "Criterion"]():type(target.type)
        local x, wanted = values(2, 3), values(3, 2):t():abs():contiguous()
        local loss, dx = x.new(1), x.new()
        x.THNN[name .. "Criterion_updateOutput"](x, wanted, loss, true)
        x.THNN[name .. "Criterion_updateGradInput"](x, wanted, dx, true)
        same({ criterion:forward(x, wanted) }, loss)
        same(criterion:backward(x, wanted), dx)
      end
    end)
  end

  it("works in place, and without a bias", function()
    local x, y = torch.Tensor({ { -1, 2 } }), torch.Tensor()
    x.THNN.Threshold_updateOutput(x, y, 0, 0, true)
    assert.all_close({ { 0, 2 } }, x)
    assert.is_true(y:isSetTo(x))
    local result = torch.Tensor()
    x.THNN.Linear_updateOutput(x, result, torch.Tensor({ { 3, 4 } }), nn.THNN.optionalTensor(), nil)
    assert.all_close({ { 8 } }, result)
  end)

  it("names a missing kernel, and a wrong call", function()
    local x = torch.ones(2)
    assert.error_matches(function()
      x.THNN.SparseLinear_updateOutput(x)
    end, "no kernel SparseLinear_updateOutput")
    assert.error_matches(function()
      x.THNN.ELU_updateOutput(x, x.new())
    end, "ELU_updateOutput: expected the arguments %(input output alpha inplace%), got 2")
    assert.error_matches(function()
      x.THNN.Tanh_updateOutput(x, 1)
    end, "expected tensors as input and output")
    assert.error_matches(function()
      x.THNN.BatchNormalization_backward(x, x, x, x, x, x, x, x, x, x, true, 1, 1e-5)
    end, "no forward pass")
  end)
end)
