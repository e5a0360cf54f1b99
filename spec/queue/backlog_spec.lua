-- Segments that are set aside while a back end gets ready run in order, before anybody looks.
local cards = require("spec.cards")
local core = require("gtrun.core")
local gt = require("gt")
local support = require("spec.support")

describe("a backlog", function()
  if support.onGpu then
    pending("on a GPU spec/cuda/setup_spec.lua makes a real one")
    return
  end
  cards.lag()

  -- Each length of chain has segments of its own, so they are new.
  local function chain(x, w, length)
    for i = 1, length do
      x = torch.mm(x, w):add(i / length):tanh()
      collectgarbage("step")
    end
    return x
  end

  local function inputs(side)
    return torch.randn(side, side):float(), torch.randn(side, side):float():div(side)
  end

  it("grows over several cuts, and is launched before a read", function()
    local x, w = inputs(5)
    local got = chain(x:cuda(), w:cuda(), 200)
    assert.is_true(cards.lag() >= 3)
    assert.all_close(chain(x, w, 200), got:float(), 1e-5)
  end)

  it("reads what a tensor held before an upload", function()
    local x, w = inputs(6)
    local there = w:cuda()
    local got = chain(x:cuda(), there, 100)
    there:copy(torch.FloatTensor(6, 6):zero())
    assert.all_close(chain(x, w, 100), got:float(), 1e-5)
  end)

  it("is bounded, and ends with a flush", function()
    local x, w = inputs(2)
    chain(x:cuda(), w:cuda(), 6000)
    core.flush()
    assert.is_true(cards.lag() < 40)
    x:cuda():view(1, 4):cumsum(2)
    core.flush()
    assert.equal(1, cards.lag())
  end)

  it("reports a step that fails while the next segment is looking for memory", function()
    local large = core.large(16)
    finally(function()
      core.large(large)
    end)
    local x, w = inputs(7)
    x, w = x:cuda(), w:cuda()
    cards.starve()
    assert.error_matches(function()
      for _ = 1, 200 do
        local product = torch.mm(x, w)
        core.spend(x) -- so its next write gets memory only with its segment
        x:tanh(product)
        core.spend(product, 0) -- and there is room to be made
      end
      core.flush()
    end, "a step has no scratch memory")
  end)

  it("leaves the first step of a deep model as it would be, and later ones to graphs", function()
    local model = nn.Sequential()
    for _ = 1, 40 do
      model:add(nn.SpatialConvolution(4, 4, 3, 3, 1, 1, 1, 1))
      model:add(nn.SpatialBatchNormalization(4)):add(nn.Tanh())
    end
    local x = torch.randn(3, 4, 5, 5)
    local twin, there = model:clone():cudaDouble(), x:cudaDouble()
    gt.shareBuffers(twin)
    model:forward(x)
    twin:forward(there)
    assert.all_close(model:backward(x, x), twin:backward(there, there):double(), 1e-6)
    assert.is_true(cards.lag() >= 3)
    for _ = 1, 6 do
      cards.lag()
      twin:forward(there)
      twin:backward(there, there)
    end
    assert.equal(0, cards.lag())
  end)
end)
