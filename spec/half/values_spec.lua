-- Scripts see the true values of a scaled gradient.

local common = require("spec.half.common")
local gt = require("gt")

local PAIRS, near = common.PAIRS, common.near

for _, pair in ipairs(PAIRS) do
  local class = pair[1]

  describe("a scaled gradient in a " .. class, function()
    local VALUE, gradient = 2 ^ -29, nil
    before_each(function()
      local input = torch.Tensor(64, 64):fill(2 ^ -18):type(class)
      gradient = select(2, nn.MSECriterion():type(class)(input, input:clone():zero()))
    end)

    it("shows its true values to every reader", function()
      for name, read in pairs({
        element = gradient[3][4],
        storage = gradient:storage()[7],
        table = gradient:totable()[2][2],
        sum = gradient:sum() / 4096,
        norm = gradient:norm() / 64,
        max = gradient:max(),
        rows = gradient:mean(2)[5][1],
        float = gradient:float()[1][1],
        double = gradient:t():double()[1][1],
        cuda = gradient:cuda()[1][1],
        clone = gradient:clone()[1][1],
        log = math.exp(gradient:float():log()[1][1]),
        dot = gradient:dot(gradient:clone():fill(1)) / 4096,
        compared = gradient:gt(VALUE / 2):sum() == 4096
          and gradient:lt(VALUE * 2):sum() * VALUE / 4096,
      }) do
        assert.near(1, read / VALUE, 1e-5, name)
      end
      gradient:apply(function(value)
        assert.equal(VALUE, value)
      end)
      assert.equal(VALUE, gradient[64][64])
    end)

    it("keeps its digits through a script's own formula and C op", function()
      local slope = gt.pointwise("slope(tensor dy, tensor x)", "dy * (1 + x * x)")
      local ones = gradient:clone():fill(1)
      local result = require("spec.ops").mirror(ones.new(), slope(gradient, ones), nil, 1.5)
      assert.equal(3 * VALUE, result[2][2])
    end)

    it("does not change how other tiny numbers are rounded", function()
      assert.equal(0, torch.FloatTensor(4096):fill(VALUE):type(class):max())
    end)

    it("is saved as halves", function()
      assert.equal(2 ^ -20, torch.deserialize(torch.serialize(gradient:mul(512)))[1][1])
    end)

    it("takes large values in any part", function()
      gradient[1][1] = 1000
      gradient:select(2, 2):fill(-60000)
      gradient[3]:copy(torch.ones(64))
      assert.same({ 1000, -60000, 1 }, { gradient[1][1], gradient[9][2], gradient[3][2] })
      assert.equal(1000 + 64 - 63 * 60000, math.floor(gradient:sum() + 0.5))
    end)

    it("is added to large values, and is multiplied by them, without overflow", function()
      assert.equal(60000, (gradient + gradient:clone():fill(60000)):min())
      assert.equal(1024, gradient:mul(2 ^ 39):max())
    end)

    it("keeps rows that have been weighted one by one", function()
      for row = 1, 64 do
        gradient[row]:mul(16 ^ (row % 3 - 1))
      end
      near(torch.Tensor({ 1, 16, 1 / 16 }) * VALUE, gradient:select(2, 1):narrow(1, 1, 3))
    end)

    it("gives an optimiser its digits, as when an image is what learns", function()
      local image = gradient:clone():zero()
      optim.adam(function()
        return 0, gradient
      end, image, { learningRate = 1, epsilon = 0 })
      assert.near(-1, image[1][1], 1e-3)
    end)
  end)
end
