local gt = require("gt")
local image = require("image")
local refuses = require("spec.support.refuses")
local scratch = require("spec.lua.scratch")

local SURPLUS = "got an argument that it does not take"

describe("an argument that a function does not take", function()
  it("is refused by the functions under gt", function()
    local packages = {
      gt,
      gt.checkpoint,
      gt.dist,
      gt.dlpack,
      gt.io,
      gt.log,
      gt.profile,
      gt.schedule,
      gt.nn,
      gt.data,
      gt.pretrained,
    }
    for _, package in ipairs(packages) do
      for _, call in pairs(package) do
        if type(call) == "function" and call ~= gt.clipGradNorm and call ~= gt.einsum then
          refuses(SURPLUS .. ", 'more'", call, nil, nil, nil, nil, nil, nil, "more")
        end
      end
    end
  end)

  it("is refused where it would have changed the result", function()
    local x = torch.rand(1, 2, 4)
    local block, chain = gt.nn.TransformerBlock(4, 2), nn.Sequential()
    refuses("give a mask or targets in a table", block.forward, block, x, torch.ones(1, 2))
    refuses("also got nn.ReLU", chain.add, chain, nn.Tanh(), nn.ReLU())
    refuses("also got nn.ReLU", nn.ConcatTable.add, nn.ConcatTable(), nn.Tanh(), nn.ReLU())
    refuses("got 'none'", gt.gelu, x, "none")
    refuses("expected training to be true or false", gt.dropout, x, 0.5, 0)
    refuses("ignore takes labels", gt.crossEntropy, x, x, { ignore = 1 })
  end)

  it("is refused by image's functions, with or without a destination", function()
    local x = torch.rand(3, 4, 4)
    refuses("image.hflip: " .. SURPLUS .. ", 2", image.hflip, x, 2)
    refuses("image.rotate: " .. SURPLUS, image.rotate, x:clone(), x, 1, "simple", "pad")
    refuses("image.load: " .. SURPLUS, image.load, "a.png", 3, "float", true)
    refuses("image.gaussian1D: " .. SURPLUS, image.gaussian1D, 3, 1, 1, false, 0.5, nil, 1)
  end)
end)

describe("an unknown option of image", function()
  it("is refused where numbers depend on it", function()
    local x = torch.rand(3, 4, 4)
    refuses("unknown option 'normalise'", image.gaussian, { size = 3, normalise = true })
    refuses("unknown option 'symmetric'", image.minmax, { tensor = x, symmetric = true })
    refuses("unknown option 'colour'", image.drawRect, x, 1, 1, 2, 2, { colour = { 0, 0, 0 } })
  end)

  it("is named in a warning where only a picture does", function()
    local grid
    local output = scratch.capture(function()
      grid = image.toDisplayTensor({ input = torch.rand(8, 3, 2, 2), nrows = 2 })
    end)
    assert.matches("unknown option 'nrows'; the options are input, padding, nrow", output)
    assert.same({ 3, 4, 12 }, grid:size():totable())
  end)
end)
