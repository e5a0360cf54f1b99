local gt = require("gt")
local help = require("gtrun.manual.help")
local scratch = require("spec.lua.scratch")
local support = require("spec.support")

local function has(text, ...)
  for _, part in ipairs({ ... }) do
    assert.matches(part, (text or "nothing"):gsub("%s+", " "), 1, true)
  end
end

describe("help", function()
  it("gives a layer's arguments, defaults, shapes and formula", function()
    has(
      help.text("nn.Linear"),
      "nn.Linear(inputSize, outputSize [, bias])",
      "output = input * weight' + bias",
      "N x outputSize",
      "true by default",
      "noBias()"
    )
    has(
      help.text("nn.SpatialBatchNormalization"),
      "(features [, eps, momentum, affine])",
      "1e-5 by default"
    )
    has(help.text("optim.adam"), "beta2 (number): 0.999 by default")
  end)

  it("knows a value as it knows its name", function()
    for name, value in pairs({
      ["nn.Linear"] = nn.Linear,
      ["nn.Dropout"] = nn.Dropout(),
      ["nn.Module:forward"] = nn.Tanh().forward,
      ["torch.cat"] = torch.cat,
      ["torch.Tensor"] = torch.FloatTensor(2),
      ["torch.Tensor:narrow"] = torch.ones(1).narrow,
      ["optim.adagrad"] = optim.adagrad,
      ["gt.checkpoint.save"] = gt.checkpoint.save,
      ["gt.nn.GPT"] = gt.nn.GPT,
      optim = optim,
    }) do
      assert.equal(assert(help.text(name)), help.text(value))
    end
  end)

  it("lists a package, and searches for a word", function()
    has(help.text("nn"), "Activations: ReLU, LeakyReLU")
    has(help.text("unpooling"), "- nn.SpatialMaxUnpooling: Undoes", "- nn.VolumetricMaxUnpooling")
    has(help.text("autograd"), "- gt.grad: ", "- gt.detach: ")
    has(help.text("loss"), "- nn.MSECriterion: ", "- nn.CrossEntropyCriterion: ")
    has(help.text("pooling"), "- gt.nn.Pooling: ", "- nn.SpatialMaxPooling: ")
    has(help.text("optimizer"), "- optim.adam: ")
    has(help.text("huber"), "nn.SmoothL1Criterion([sizeAverage])")
    has(help.text("hdf5.open"), "described in docs/reference/formats.md")
    assert.is_nil(help.text("no such thing"))
    assert.is_nil(help.text(print))
  end)

  it("reads the annotations of a script's own class", function()
    local folder = scratch.directory()
    finally(function()
      paths.rmall(folder, "yes")
    end)
    assert(require("pl.file").write(
      folder .. "/own.lua",
      [[
---Doubles its input.
---@class own.Twice : nn.Module
local Twice = torch.class("own.Twice", "nn.Module", {})
---@param exact? boolean true by default
function Twice:__init(exact) end
return Twice.new()
]]
    ))
    has(help.text(dofile(folder .. "/own.lua")), "own.Twice([exact])", "Doubles its input.")
  end)

  it("is a command, which needs no GPU", function()
    has(support.gtrun("help cutorch.setDevice"), "cutorch.setDevice(device)", "counting from 1")
    has(
      support.gtrun("help nn.Linnear 2>&1; echo status $?"),
      "nothing about 'nn.Linnear'",
      "status 1"
    )
  end)
end)
