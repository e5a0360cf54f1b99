require("cunn")
local support = require("spec.support")

local LAST = support.deviceCount

local function network()
  torch.manualSeed(1)
  local tied = nn.Linear(4, 4)
  return nn.Sequential()
    :add(nn.Linear(3, 4))
    :add(nn.ReLU(true))
    :add(tied)
    :add(nn.Tanh())
    :add(tied:clone("weight", "bias", "gradWeight", "gradBias"))
end

-- Two steps of two backward calls each, so that gradients add up and new weights must travel.
local function train(model, rows, split)
  torch.manualSeed(2)
  local input, gradOutput = torch.randn(rows, 3):cuda(), torch.randn(rows, 4):cuda()
  for _ = 1, 2 do
    model:zeroGradParameters()
    for _ = 1, 2 do
      model:forward(input)
      if split then
        model:updateGradInput(input, gradOutput)
        model:accGradParameters(input, gradOutput, 0.5)
      else
        model:backward(input, gradOutput, 0.5)
      end
    end
    model:updateParameters(0.1)
  end
  return model:forward(input), model.gradInput
end

local function agree(model, rows, split)
  local output, gradInput = train(network():cuda(), rows)
  local gotOutput, gotGradInput = train(model, rows, split)
  assert.all_close(output, gotOutput, 1e-4)
  assert.all_close(gradInput, gotGradInput, 1e-4)
  assert.same({ 1, 1, 1 }, { gotOutput:getDevice(), gotGradInput:getDevice(), cutorch.getDevice() })
end

describe("nn.DataParallelTable", function()
  local function parallel(module)
    return nn.DataParallelTable(1, true, true)
      :add(module or network(), { 1, LAST })
      :threads()
      :cuda()
  end

  for _, rows in ipairs({ 1, 5 }) do
    it("trains as one device does, on a batch of " .. rows, function()
      agree(parallel(), rows)
      local model = parallel()
      model:getParameters()
      agree(model, rows, true)
    end)
  end

  it("draws a different dropout mask on each device, however they were seeded", function()
    for _, seed in ipairs({ torch.manualSeed, cutorch.manualSeedAll }) do
      local model, ones = parallel(nn.Dropout()), torch.CudaTensor(2, 64):fill(1)
      seed(1)
      local first = model:forward(ones):clone()
      assert.is_false(first[1]:equal(first[2]))
      assert.is_false(model:forward(ones):equal(first))
      seed(1)
      assert.is_true(model:forward(ones):equal(first))
    end
  end)

  it("gives one device's loss and gradient for a model that counts its own labels", function()
    torch.manualSeed(1)
    local options = { vocabulary = 10, context = 8, width = 8, heads = 2, depth = 1 }
    local alone = require("gt").nn.GPT(options):cuda()
    local batch = { torch.LongTensor(3, 8):random(10), torch.LongTensor(3, 8):random(10) }
    batch[2][{ 3, { 2, 8 } }] = -100
    batch = { batch[1]:cudaLong(), batch[2]:cudaLong() }
    local results = {}
    for i, model in ipairs({ alone, parallel(alone:clone()) }) do
      local gradients = select(2, model:getParameters()):zero()
      results[i] = { model:forward(batch), gradients }
      model:backward(batch)
    end
    assert.all_close(results[1][1], results[2][1], 1e-5)
    assert.all_close(results[1][2], results[2][2], 1e-5)
  end)

  it("keeps the CPU's integer ids whole for a 16-bit module", function()
    local lookup = nn.LookupTable(400, 2):cudaBFloat16()
    local model = nn.DataParallelTable(1):add(lookup, { 1, LAST })
    assert.all_close(lookup.weight[301], model:forward(torch.LongTensor({ 1, 301 }))[2])
  end)

  it("is cloned and saved with one copy of its module", function()
    local model = parallel()
    model:forward(torch.ones(2, 3):cuda())
    assert.equal(1, #model:findModules("nn.Tanh"))
    agree(model:clone(), 5)
    agree(torch.deserialize(torch.serialize(model)), 5)
  end)

  it("trains a convnet as one device does, and keeps its buffers shared", function()
    local function convnet()
      torch.manualSeed(1)
      local net = nn.Sequential():add(nn.SpatialConvolution(4, 8, 3, 3)):add(nn.ReLU(true))
      net:add(nn.SpatialMaxPooling(2, 2)):add(nn.SpatialConvolution(8, 8, 2, 2)):cuda()
      local storage = torch.CudaStorage(1)
      for _, layer in ipairs(net:findModules("nn.SpatialConvolution")) do
        layer.gradInput = torch.CudaTensor(storage, 1, 0)
      end
      return net
    end
    local alone, model = convnet(), parallel(convnet())
    local input, gradOutput = torch.randn(5, 4, 8, 8):cuda(), torch.randn(5, 8, 2, 2):cuda()
    for _, each in ipairs({ alone, model }) do
      for _ = 1, 4 do
        each:zeroGradParameters()
        each:forward(input)
        each:backward(input, gradOutput)
        each:updateParameters(0.01)
      end
    end
    assert.all_close(alone:getParameters(), model:getParameters(), 1e-4)
    assert.all_close(alone.gradInput, model.gradInput, 1e-4)
    local storages = {}
    model:apply(function(layer)
      storages[#storages + 1] = layer.weight and layer.gradInput:storage()
    end)
    assert.is_true(storages[3] == storages[4] and storages[3] ~= storages[1])
  end)

  it("evaluates every part with the first copy's statistics", function()
    local model = parallel(nn.BatchNormalization(2))
    local input = torch.range(1, 8):view(4, 2):cuda()
    model:forward(input)
    model:evaluate()
    assert.all_close(model:get(1):clone():forward(input), model:forward(input), 1e-5)
  end)

  it("splits and joins tables", function()
    local a, b = torch.randn(3, 2):cuda(), torch.randn(3):cuda()
    local output = parallel(nn.Identity()):forward({ a, { b } })
    assert.all_close(a, output[1])
    assert.all_close(b, output[2][1])
  end)

  it("runs from a file on a machine with no GPU", function()
    local name = os.tmpname()
    torch.save(name, parallel(nn.MulConstant(2)))
    local code = ("print(torch.load(%q):forward(torch.FloatTensor{1, 2}):sum())"):format(name)
    local output = support.gtrun("-e " .. support.quote(code), "CUDA_VISIBLE_DEVICES=")
    os.remove(name)
    assert.matches("\n6\n$", output)
  end)

  it("refuses what it cannot split or place", function()
    local model, x = parallel(nn.Identity()), torch.ones(3, 2):cuda()
    local function refuses(pattern, method, ...)
      assert.matches(pattern, select(2, pcall(model[method], model, ...)))
    end
    refuses("call that first", "backward", x, x)
    refuses("batch of 3 along dimension 1, got a 2x3", "forward", { x, x:t() })
    refuses("no device 99", "add", nn.Identity(), 99)
    refuses("copy of the nn.Identity", "add", nn.Tanh(), 1)
    refuses("only Cuda tensors", "float")
  end)
end)

describe("nn.GPU", function()
  it("trains on another device, through clones and files", function()
    local function wrapped(module)
      return nn.Sequential():add(nn.GPU(module, LAST, 1)):cuda()
    end
    local models = {
      wrapped(network()),
      wrapped(network():cuda()),
      wrapped(network()):clone(),
      (torch.deserialize(torch.serialize(wrapped(network())))),
    }
    for i, model in ipairs(models) do
      agree(model, 5, i == 1)
      assert.equal(LAST, model:parameters()[1]:getDevice())
    end
  end)

  it("takes along the tensors that were Cuda tensors already", function()
    local linear, inner = nn.Linear(3, 4), nn.GPU(nn.Linear(4, 2), 1)
    linear.masks = { torch.ones(3):cuda() }
    nn.GPU(nn.Sequential():add(linear):add(inner), LAST):cuda()
    assert.same({ LAST, 3 }, { linear.masks[1]:getDevice(), linear.masks[1]:sum() })
    assert.equal(1, inner:get(1).weight:getDevice())
  end)

  it("runs on the CPU whatever its device", function()
    local input = torch.ones(3)
    assert.all_close(network():forward(input), nn.GPU(network(), 99):forward(input))
  end)
end)
