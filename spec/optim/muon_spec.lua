require("nn")
require("optim")
local refuses = require("spec.support.refuses")
local support = require("spec.support")

local function waves(factor)
  return torch.range(1, 15):pow(2):mul(factor):sin()
end

-- After the same three steps of PyTorch's Muon, which works in bfloat16, and AdamW for the middle.
-- stylua: ignore
local PYTORCH = {
  0.6349, -0.8666, 0.3674, -0.2339, -0.3006, -0.993, -0.9629, 0.8906, -0.6002,
  -0.4086, 1.066, -0.2477, -0.7689, 0.8758, -0.8537,
}

describe("optim.muon", function()
  for _, target in ipairs(support.targets()) do
    it("takes PyTorch's steps on a " .. target.name, function()
      local x = target.tensor(waves(1))
      local config = {
        learningRate = 0.1,
        matrices = { x:narrow(1, 1, 6):view(3, 2), x:narrow(1, 10, 6):view(2, 3) },
        adamw = { learningRate = 0.01 },
      }
      for t = 1, 3 do
        optim.muon(function()
          return 0, target.tensor(waves(0.3 * t) * 4)
        end, x, config, nil, 4)
      end
      assert.all_close(PYTORCH, x, 0.012)
    end)
  end

  it("finds a model's hidden matrices by itself", function()
    local model =
      nn.Sequential():add(nn.LookupTable(3, 4)):add(nn.Linear(4, 4)):add(nn.Linear(4, 2))
    local x, gradient = model:getParameters()
    local before = model:clone()
    gradient:fill(1)
    optim.muon(function()
      return 0, gradient
    end, x, { learningRate = 0.1, adamw = { learningRate = 0 } })
    for name, parameter in pairs((model:namedParameters())) do
      assert.equal(name ~= "2.weight", parameter:equal(before:namedParameters()[name]), name)
    end
  end)

  it("refuses what it cannot use", function()
    refuses("unknown option 'lr'", optim.muon, error, torch.ones(2, 2), { lr = 1 })
    refuses("expected a matrix, a model's getParameters()", optim.muon, error, torch.ones(4))
    refuses(
      "no matrix within",
      optim.muon,
      error,
      torch.ones(4),
      { matrices = { torch.ones(2, 2) } }
    )
  end)
end)
