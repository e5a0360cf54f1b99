local nn = require("nn")
local support = require("spec.support")
require("nngraph")

local function newBlock()
  return nn.Sequential():add(nn.Linear(4, 4)):add(nn.BatchNormalization(4)):add(nn.Tanh())
end

local function chain(...)
  local model = nn.Sequential()
  for _, module in ipairs({ ... }) do
    model:add(module)
  end
  return model
end

local Twice = torch.class("spec.Twice", "nn.Container", {})

function Twice:updateOutput(input)
  self.output = self.modules[2]:forward(self.modules[1]:forward(input))
  return self.output
end

function Twice:backward(input, gradOutput)
  local first, second = table.unpack(self.modules)
  self.gradInput = first:backward(input, second:backward(first.output, gradOutput))
  return self.gradInput
end

local Named = torch.class("spec.Named", "nn.Container", {})

function Named:updateOutput(input)
  self.output = self.right:forward(self.left:forward(input))
  return self.output
end

function Named:backward(input, gradOutput)
  self.gradInput = self.left:backward(input, self.right:backward(self.left.output, gradOutput))
  return self.gradInput
end

local function halves()
  return nn.ConcatTable():add(nn.Identity()):add(nn.MulConstant(-0.5))
end

-- Each takes the modules of the two places.
local MODELS = {
  Sequential = chain,
  ["two depths"] = function(a, b)
    return chain(chain(chain(a)), nn.Decorator(b))
  end,
  ParallelTable = function(a, b)
    return chain(halves(), nn.ParallelTable():add(a):add(b), nn.CMulTable())
  end,
  ConcatTable = function(a, b)
    return chain(nn.ConcatTable():add(a):add(chain(nn.Square(), b)), nn.CSubTable())
  end,
  Concat = function(a, b)
    return nn.Concat(2):add(chain(nn.Square(), a)):add(b)
  end,
  Parallel = function(a, b)
    return chain(nn.View(2, 3, 4), nn.Parallel(1, 1):add(a):add(b))
  end,
  MapTable = function(a, b)
    return chain(a, halves(), nn.MapTable(b), nn.CMulTable())
  end,
  gModule = function(a, b)
    local x = nn.Identity()()
    local hidden = a(x)
    return nn.gModule({ x }, { nn.CMulTable()({ hidden, b(hidden) }) })
  end,
  ["a script's container"] = function(a, b)
    return Twice.new():add(a):add(b)
  end,
  ["a script's container that names one"] = function(a, b)
    local twice = Twice.new():add(a):add(b)
    twice.encoder = a
    return twice
  end,
  ["a script's container that runs them by name"] = function(a, b)
    local named = Named.new():add(a):add(b)
    named.left, named.right = a, b
    return named
  end,
  ["a script's container that lists it once and runs it under two names"] = function(a, b)
    local named = Named.new():add(a)
    named.alias, named.left, named.right = a, a, b
    return a == b and named or named:add(b)
  end,
}

describe("a module in several places", function()
  for _, target in ipairs(support.targets()) do
    for name, build in pairs(MODELS) do
      it(("works as tied copies in %s on %s"):format(name, target.name), function()
        local block = newBlock():type(target.type)
        local first = block:clone()
        local tiedCopy = first:clone("weight", "bias", "gradWeight", "gradBias")
        local results = {}
        for i, model in ipairs({ build(first, tiedCopy), build(block, block) }) do
          local _, gradients = model:type(target.type):getParameters()
          local input = target.tensor(torch.range(1, 24):sin():view(6, 4))
          for _ = 1, 3 do
            gradients:zero()
            model:backward(input, model:forward(input):clone())
          end
          results[i] = { model.output, model.gradInput, gradients }
        end
        for i, expected in ipairs(results[1]) do
          assert.all_close(expected, results[2][i], target.tolerance)
        end
      end)
    end
  end

  local input = torch.range(1, 24):cos():view(6, 4)

  local function twice(block)
    return block:forward(block:forward(input):clone()):clone()
  end

  it("is refused by name where a script runs it twice and lists it nowhere", function()
    local refuses, block = require("spec.support.refuses"), newBlock()
    local named, plain = Named.new(), nn.Module()
    named.left, named.right, plain.pair = block, block, { block, block }
    function plain:updateOutput(x)
      return self.pair[2]:forward(self.pair[1]:forward(x))
    end
    refuses("fields left and right hold one nn.Sequential", named.forward, named, input)
    refuses("fields left and right", named.forward, chain(named), input)
    refuses("fields pair[1] and pair[2]", plain.forward, plain, input)
  end)

  it("is not found where a second name is only an alias", function()
    local block, layer = newBlock(), nn.Module()
    layer.net, layer.network = block, block
    function layer:updateOutput(x)
      return self.network:forward(x)
    end
    assert.equal(block.output, layer:forward(input))
    assert.equal(block, layer.net)
  end)

  it("is not found in a list of clones, or in a field that records a choice", function()
    local block, layer = newBlock(), nn.Module()
    layer.cell, layer.clones = block, { block }
    function layer:updateOutput(x)
      self.clones[2] = self.clones[2] or self.cell:clone()
      self.current = self.clones[1]
      self.output = self.current:forward(x)
      return self.output
    end
    assert.all_close(layer:forward(input), layer:clone():forward(input))
  end)

  it("follows what a script does to the original", function()
    local block = newBlock()
    local model = chain(block, block)
    for _, change in ipairs({
      function() end,
      function()
        block:evaluate()
      end,
      function()
        block:add(nn.MulConstant(2))
      end,
      function()
        block:get(4).constant_scalar = 3
      end,
      function()
        block:get(1).weight = torch.eye(4)
      end,
      function()
        block:get(1):noBias()
      end,
      function()
        model:float():double():clearState():getParameters():mul(0.5)
      end,
    }) do
      change()
      local expected = twice(block)
      assert.all_close(expected, model:forward(input))
      assert.equal(block, model:get(1))
    end
  end)

  it("follows the tensors and tables of a script's layer", function()
    local layer = nn.Identity()
    layer.shift, layer.options = torch.zeros(6, 4), { gain = 1 }
    function layer:updateOutput(x)
      return self.output:add(x, self.shift):mul(self.options.gain)
    end
    local model = chain(layer, layer)
    model:forward(input)
    layer.shift:fill(1)
    layer.options.gain = 2
    assert.all_close(input * 4 + 6, model:forward(input), 1e-12)
  end)

  it("unpools by the choices of its own place", function()
    local pooling, images = nn.SpatialMaxPooling(2, 2), input:view(1, 6, 4)
    local unpooling = nn.SpatialMaxUnpooling(pooling)
    local block = chain(nn.AddConstant(-0.5), nn.Abs(), chain(pooling), chain(unpooling))
    local expected = block:forward(block:forward(images):clone()):clone()
    assert.all_close(expected, chain(block, block):forward(images))
    local both = chain(pooling, nn.ConcatTable():add(unpooling):add(unpooling))
    local outputs = both:forward(images)
    assert.all_close(outputs[1], outputs[2])
  end)

  it("is noticed when it is written into a model that has run", function()
    local block, inner = newBlock(), chain(nn.Identity())
    local model = nn.ParallelTable():add(block):add(inner)
    local expected = block:forward(input):clone()
    model:updateOutput({ input, -input })
    inner.modules[1] = block
    assert.all_close(expected, model:updateOutput({ input, -input })[1])
  end)

  it("stays tied in a clone and in a file", function()
    local block = newBlock()
    local model = chain(block, block)
    local expected = model:forward(input):clone()
    for _, other in ipairs({ model:clone(), torch.deserialize(torch.serialize(model)) }) do
      assert.all_close(expected, other:forward(input))
      assert.equal(28, other:getParameters():nElement())
    end
  end)

  it("takes one step in updateParameters", function()
    local block = newBlock()
    local model = chain(block, block)
    local parameters, gradients = model:getParameters()
    model:backward(input, model:forward(input))
    local expected = parameters - gradients * 0.1
    model:updateParameters(0.1)
    assert.all_close(expected, parameters, 1e-12)
  end)

  it("is left alone by a container that only holds models", function()
    local block = newBlock()
    local model = chain(block)
    nn.Container():add(block):add(model):getParameters()
    model:forward(input)
    assert.equal(block, model:get(1))
  end)

  it("may be a criterion in two nodes", function()
    local criterion, labels = nn.CrossEntropyCriterion(), torch.Tensor({ 1, 2, 3, 4, 1, 2 })
    local a, b, y = nn.Identity()(), nn.Identity()(), nn.Identity()()
    local sum = nn.CAddTable()({ criterion({ a, y }), criterion({ b, y }) })
    local model, operands = nn.gModule({ a, b, y }, { sum }), { input, -input, labels }
    model:forward(operands)
    local gradInput = model:backward(operands, torch.ones(1))
    for i = 1, 2 do
      criterion:forward(operands[i], labels)
      assert.all_close(criterion:backward(operands[i], labels), gradInput[i], 1e-12)
    end
  end)
end)
