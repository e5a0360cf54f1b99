-- A network with branches, a graph, a derived layer, a tied weight and a layer that occurs twice,
-- and data for it.

require("nngraph")

local network, criteria = {}, {}

function network.build(seed, class)
  torch.manualSeed(seed)
  local tied, twice, node = nn.Linear(18, 18), nn.CMul(18), nn.Identity()()
  local graph = nn.gModule({ node }, { nn.CAddTable()({ nn.Linear(18, 18)(node), node }) })
  local model = nn.Sequential()
  model:add(nn.SpatialConvolution(2, 2, 3, 3)):add(nn.Tanh()):add(nn.View(-1, 18)):add(tied)
  model:add(nn.ConcatTable():add(twice):add(nn.Linear(18, 18)):add(twice))
  local derived = require("gt").nn.Function(function(x, p)
    return torch.tanh(p.inner:forward(x) + p.shift)
  end, { inner = nn.CMul(18), shift = torch.randn(18) })
  model:add(nn.CAddTable()):add(derived):add(graph)
  model:add(tied:clone("weight", "bias", "gradWeight", "gradBias"))
  return model:add(nn.Tanh()):add(nn.Linear(18, 3)):type(class)
end

-- Of these sizes 7 divides by no count of ranks, and 3 and 1 are less than some.
function network.batches(class)
  torch.manualSeed(100)
  local batches = {}
  for i, size in ipairs({ 8, 8, 8, 7, 3, 1, 5, 7 }) do
    batches[i] = { torch.randn(size, 2, 5, 5):type(class), torch.randn(size, 3):type(class) }
  end
  return batches
end

-- Adds the gradient of the mean squared error, through the method named or else backward.
function network.learn(model, input, target, method)
  local criterion = criteria[input:type()] or nn.MSECriterion():type(input:type())
  criteria[input:type()] = criterion
  local loss = criterion:forward(model:forward(input), target)
  model[method or "backward"](model, input, criterion:backward(model.output, target))
  return loss
end

function network.objective(model, batch, take)
  local _, gradients = model:getParameters()
  return function()
    gradients:zero()
    return network.learn(model, take(batch[1]), take(batch[2])), gradients
  end
end

function network.whole(batch)
  return batch
end

return network
