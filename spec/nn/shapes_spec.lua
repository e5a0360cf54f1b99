local harness = require("spec.nn.harness")
local support = require("spec.support")

local values = harness.values
local x, cube, thin = values(3, 4), values(2, 3, 4), values(1, 3, 1)

-- A reference that is a chain of tensor methods, each {name, arguments...}.
local function chain(...)
  local steps = { ... }
  return function(tensor)
    for _, step in ipairs(steps) do
      tensor = tensor[step[1]](tensor, table.unpack(step, 2))
    end
    return tensor
  end
end

local function padded(input)
  return torch.cat({ input:narrow(2, 1, 3), torch.Tensor(3, 2):fill(7), input:narrow(2, 4, 1) }, 2)
end

local function joined(input, layer)
  return torch.cat(layer:get(1):forward(input), torch.tanh(input), 2)
end

local function centred(input)
  local result = torch.zeros(6, 4)
  result:sub(1, 3):copy(input)
  result:sub(4, 6, 2, 2):copy(input:select(2, 4))
  return result
end

local function sliced(input, layer)
  return torch.cat(layer:get(1):forward(input[1]), input[2], 2)
end

local function bottled(input, layer)
  return layer:get(1):forward(input:view(6, 4)):view(2, 3, 2)
end

local function fixed()
  return torch.Tensor(3, 1):fill(2)
end

require("spec.nn.catalogue")({
  { nn.Sum(1, 2), cube, chain({ "sum", 2 }, { "view", 2, 4 }) },
  { nn.Sum(2, nil, nil, false), x, chain({ "sum", 2 }), "that keeps its dimension" },
  { nn.Mean(-1), cube, chain({ "mean", 3 }, { "view", 2, 3 }) },
  { nn.Max(2), cube, chain({ "max", 2 }, { "view", 2, 4 }) },
  { nn.Min(1), values(5), chain({ "min", 1 }) },
  { nn.Narrow(-1, 2, -2), x, chain({ "narrow", 2, 2, 2 }) },
  { nn.Select(2, -1), cube, chain({ "select", 2, 3 }) },
  { nn.Replicate(2, 1, 1), x, chain({ "view", 3, 1, 4 }, { "expand", 3, 2, 4 }) },
  { nn.Squeeze(), thin, chain({ "view", 3 }) },
  { nn.Squeeze(nil, 2), thin, chain({ "view", 1, 3 }), "of a batch of one" },
  { nn.Unsqueeze(1, 1), x, chain({ "view", 3, 1, 4 }) },
  { nn.Transpose({ 1, 2 }, { 2, 3 }), cube, chain({ "permute", 2, 3, 1 }) },
  { nn.Contiguous(), x, chain() },
  { nn.Copy(nil, nil, true), x, chain() },
  { nn.Collapse(2), cube, chain({ "view", 2, 12 }) },
  { nn.Convert("chw", "hwc"), cube, chain({ "permute", 2, 3, 1 }) },
  { nn.Convert("hbw", "bf"), cube, chain({ "transpose", 1, 2 }, { "reshape", 3, 8 }), "to rows" },
  { nn.Padding(1, 2, 1, 7, 2), x, padded },
  { nn.Constant(2, 1), x, fixed },
  { nn.GradientReversal(-1), x, chain() },
  { nn.Concat(2):add(nn.Linear(4, 2)):add(nn.Tanh()), x, joined },
  { nn.DepthConcat(1):add(nn.Identity()):add(nn.Narrow(2, 4)), x, centred },
  { nn.Parallel(1, 2):add(nn.Linear(4, 2)):add(nn.Identity()), cube, sliced },
  { nn.Bottle(nn.Linear(4, 2)), cube, bottled },
  { nn.NaN(nn.Tanh()), x, chain({ "tanh" }) },
  { nn.Profile(nn.Tanh(), 1e6), x, chain({ "tanh" }) },
  { nn.DontCast(nn.Tanh(), true), x, chain({ "tanh" }) },
})

describe("layers without a true gradient", function()
  for _, target in ipairs(support.targets()) do
    local tensor = target.tensor
    local function run(layer, input, gradOutput)
      return layer:type(target.type)(input, tensor(gradOutput))
    end

    it("choose elements on " .. target.name, function()
      local source = tensor({ 1, 2, 4 })
      local output, gradInput = run(nn.Index(1), { source, torch.LongTensor({ 3, 1, 3 }) }, source)
      harness.allClose({ tensor({ 4, 1, 4 }), tensor({ 2, 0, 5 }) }, { output, gradInput[1] })
      output, gradInput = run(nn.MaskedSelect(), { source, source:ne(2) }, { 5, 6 })
      harness.allClose({ tensor({ 1, 4 }), tensor({ 5, 0, 6 }) }, { output, gradInput[1] })
      output, gradInput = run(nn.OneHot(2), torch.ByteTensor({ 2, 1 }), { { 1, 1 }, { 1, 1 } })
      harness.allClose({ tensor({ { 0, 1 }, { 1, 0 } }), tensor({ 0, 0 }) }, { output, gradInput })
    end)

    it("change the gradient on " .. target.name, function()
      local input, penalty = tensor({ -3, 1 }), nn.L1Penalty(4, true)
      for layer, wanted in pairs({
        [nn.ZeroGrad()] = { 0, 0 },
        [nn.GradientReversal(2)] = { -2, -10 },
        [penalty] = { -1, 7 },
      }) do
        harness.allClose({ input, tensor(wanted) }, { run(layer, input, { 1, 5 }) })
      end
      assert.equal(8, penalty.loss)
    end)
  end
end)

describe("nn.Concat", function()
  it("takes ids of another class than its own", function()
    local layer, ids =
      nn.Concat(2):add(nn.LookupTable(3, 1)):add(nn.LookupTable(3, 1)), torch.LongTensor({ 2 })
    layer(ids, torch.Tensor({ { 5, 7 } }))
    assert.all_close({ { 0 }, { 7 }, { 0 } }, layer:get(2).gradWeight)
  end)
end)

describe("nn.Copy", function()
  it("moves the input to a device and the gradient back", function()
    local layer = nn.Copy("torch.DoubleTensor", "torch.CudaTensor", nil, true):float()
    local output, gradInput = layer(x, x:cuda())
    assert.same({ "torch.CudaTensor", "torch.DoubleTensor" }, { output:type(), gradInput:type() })
    harness.allClose({ x, x }, { output, gradInput })
  end)
end)

describe("bad arguments", function()
  for _, case in ipairs({
    { nn.SelectTable(3), { x, x }, "a table of length 2 has no entry 3" },
    { nn.NarrowTable(2, 2), { x, x }, "has no entries 2 to 3" },
    { nn.ParallelTable():add(nn.Tanh()):add(nn.Tanh()), { x }, "expected 2 entries in the input" },
    { nn.Concat(1):add(nn.Tanh()):add(nn.Sum(3)), x, "no dimension 3 %(in layer 2 of nn.Concat%)" },
    { nn.CSubTable(), { x }, "expected two tensors as input, got 1" },
    { nn.CMul(5), x, "cannot repeat a 5 torch.DoubleTensor over a 3x4" },
    { nn.PReLU(3), x, "expected 3 planes" },
    { nn.GatedLinearUnit(1), x, "expected an even size of dimension 1" },
    { nn.Euclidean(3, 2), x, "expected 3 features per row" },
    { nn.MixtureTable(), { x, { x } }, "expected 4 experts" },
    { nn.NaN(nn.Log(), "log"), -torch.ones(2), "NaN%(log%) @ nn.Log: NaN found in the output" },
    { nn.L1Cost(), torch.Tensor(), "expected an input with elements" },
    { nn.IndexLinear, 3, "nn.IndexLinear: is not supported" },
  }) do
    it("are named: " .. case[3], function()
      assert.error_matches(function()
        case[1](case[2])
      end, case[3])
    end)
  end
end)

it("nn.Padding takes any other number of dimensions than a sample's for a batch", function()
  local output = nn.Padding(1, 2, 1):forward(torch.ones(2, 3, 4))
  assert.same({ 2, 5, 4 }, output:size():totable())
end)

it("nn.JoinTable gives its result the dimensions of the first tensor", function()
  local flat, deep = torch.Tensor({ { 1 }, { 4 } }), torch.Tensor({ 2, 3, 5, 6 }):view(2, 2, 1, 1)
  local layer = nn.JoinTable(2)
  assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, layer:forward({ flat, deep }):totable())
  assert.same(deep:totable(), layer:backward({ flat, deep }, layer.output)[2]:totable())
  assert.same({ 2, 3, 1, 1 }, layer:forward({ deep, flat }):size():totable())
end)
