-- The models and the run that each release saves, for write.lua and for the spec that opens them.

require("cunn")
require("nngraph")
local cudnn, gt, nn, optim = require("cudnn"), require("gt"), require("nn"), require("optim")

local work = {}

local function gpt(options)
  options.vocabulary, options.context = 20, 8
  options.width, options.heads, options.depth = 16, 2, 2
  return gt.nn.GPT(options)
end

local function tokens()
  return torch.LongTensor(2, 8):random(20)
end

-- Each gives a model and an input. The default type is float.
work.models = {}

function work.models.gpt2()
  return gpt({}), tokens()
end

function work.models.llama()
  return gpt({ rotary = true, gated = true, norm = "rms", bias = false, tied = false }), tokens()
end

function work.models.encoder()
  local net = nn.Sequential():add(gt.nn.PositionEmbedding(8, 16))
  net:add(gt.nn.MultiHeadAttention(16, 2))
  net:add(gt.nn.TransformerBlock(16, 4, { activation = gt.nn.GELU() }))
  return net:add(gt.nn.FeedForward(16)), torch.randn(2, 8, 16)
end

function work.models.shared_convnet()
  local net = nn.Sequential():add(cudnn.SpatialConvolution(3, 4, 3, 3))
  net:add(nn.SpatialBatchNormalization(4)):add(nn.ReLU(true)):add(nn.SpatialMaxPooling(2, 2))
  net:add(gt.nn.GroupNorm(2, 4)):add(nn.View(-1, 36)):add(nn.Linear(36, 5)):cudaHalf()
  return gt.shareBuffers(net), torch.randn(2, 3, 8, 8):cudaHalf()
end

function work.models.recurrent_graph()
  local input = cudnn.LSTM(6, 8, 2)()
  local graph = nn.gModule({ input }, { input - nn.Select(1, -1) - nn.Linear(8, 3) })
  return graph:cuda(), torch.randn(4, 2, 6):cuda()
end

-- Gives the output, and the gradient of the first parameter.
function work.step(model, input)
  model:zeroGradParameters()
  local output = model:forward(input):clone()
  model:backward(input, output)
  return output, select(2, model:parameters())[1]:clone()
end

-- A bfloat16 run with AdamW's groups and a loader. Gives the parts of its checkpoint, and a
-- function that trains for some steps and returns the parameters.
function work.run()
  local text = torch.range(0, 16 * 9 - 1):long():mul(7):fmod(20):add(1):view(16, 9)
  local model = gpt({}):cudaBFloat16()
  local parameters, gradients = model:getParameters()
  local loader = gt.data.loader({
    tensors = { text:narrow(2, 1, 8), text:narrow(2, 2, 8) },
    types = { "torch.CudaLongTensor", "torch.CudaLongTensor" },
    batchSize = 4,
    workers = 0,
  })
  local groups = { { parameters = gt.nn.vectors(model), weightDecay = 0 } }
  local state = { learningRate = 1e-2, weightDecay = 0.1, groups = groups }
  local function objective()
    local _, x, y = loader:next()
    gradients:zero()
    local loss = model:forward({ x, y })
    model:backward({ x, y })
    return loss, gradients
  end
  local function train(steps)
    for _ = 1, steps do
      optim.adamw(objective, parameters, state)
    end
    return parameters:float()
  end
  return { model = model, optim = state, data = loader }, train
end

return work
