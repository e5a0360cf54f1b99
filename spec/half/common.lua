-- What the specs of scaled gradients share: they hold halves against floats.

require("cunn")
require("optim")
require("cudnn").benchmark = false

local PAIRS =
  { { "torch.HalfTensor", "torch.FloatTensor" }, { "torch.CudaHalfTensor", "torch.CudaTensor" } }

local function rounded(tensor)
  return tensor:half():double()
end

-- Relative to the norm, however small that is.
local function near(expected, actual, tolerance)
  expected, actual = expected:double(), actual:double()
  local gap = (actual - expected):norm() / expected:norm()
  assert(gap <= (tolerance or 5e-3), ("off by %.3g of the norm"):format(gap))
end

local function convolution(inputs, outputs)
  return nn.SpatialConvolution(inputs, outputs, 3, 3, 1, 1, 1, 1)
end

local function chain(...)
  local model = nn.Sequential()
  for _, layer in ipairs({ ... }) do
    model:add(layer)
  end
  return model
end

-- backward(model, input, convert) runs the passes of a step. Some pass `backward` a large scale, so
-- that the gradients of these small models lie in the range that those of large ones do.
local function agree(model, input, backward, tolerance)
  for _, pair in ipairs(PAIRS) do
    local results = {}
    for i, class in ipairs(pair) do
      local net = model:clone():half():type(class)
      local _, gradients = net:getParameters()
      for _ = 1, 2 do -- the second step meets what the first has left in the buffers
        gradients:zero()
        backward(net, rounded(input):type(class), function(value)
          return torch.isTensor(value) and rounded(value):type(class) or value:clone():type(class)
        end)
        results[i] = results[i] or {}
        table.insert(results[i], gradients:double())
      end
    end
    near(results[2][1], results[1][1], tolerance)
    near(results[2][2], results[1][2], tolerance)
  end
end

return {
  PAIRS = PAIRS,
  agree = agree,
  chain = chain,
  convolution = convolution,
  near = near,
  rounded = rounded,
}
