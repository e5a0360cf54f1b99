local refuses = require("spec.support.refuses")
local scratch = require("spec.lua.scratch")
local read = require("pl.file").read
require("nn")

describe("packages that draw", function()
  local folder = scratch.directory()

  teardown(function()
    assert(paths.rmall(folder, "yes"))
  end)

  it("gnuplot writes each curve over its own range", function()
    local gnuplot = require("gnuplot")
    local said = scratch.capture(function()
      gnuplot.pngfigure(folder .. "/loss.png")
      gnuplot.plot({
        { "a", torch.Tensor({ 0, 1 }), "-" },
        { torch.Tensor({ { 2, 1 }, { 3, 0 } }) },
      })
      gnuplot.title("Loss")
    end)
    assert.matches("the chart is in " .. folder .. "/loss.svg", said, 1, true)
    local svg = read(folder .. "/loss.svg")
    assert.matches('>Loss<.*"M28.0 400.0L328.0 40.0".*>a<.*"M328.0 40.0L628.0 400.0"', svg)
    refuses("x and y of one length", gnuplot.plot, torch.ones(2), torch.ones(3))
    gnuplot.closeall()
  end)

  it("optnet.graphgen follows branches, and leaves the model as it was", function()
    local branches = nn.ConcatTable():add(nn.Tanh()):add(nn.Identity())
    local model = nn.Sequential():add(nn.Abs()):add(branches):add(nn.CAddTable())
    model:add(nn.Concat(1):add(nn.Exp()):add(nn.Sqrt()))
    local found, edges = require("optnet.graphgen")(model, torch.ones(2)), {}
    for i, edge in ipairs(found.edges) do
      edges[i] = (edge.from.data .. ">" .. edge.to.data):gsub("nn%.", ""):gsub(" ", "")
    end
    assert.equal(
      "input>Abs Abs>Tanh Tanh>CAddTable Abs>CAddTable CAddTable>Exp CAddTable>Sqrt Exp>Concat Sqrt>Concat",
      table.concat(edges, " ")
    )
    assert.is_nil(rawget(model:get(1), "updateOutput"))
    scratch.capture(function()
      require("iterm.dot")(found, folder .. "/net.pdf")
    end)
    assert.matches("nn.Tanh", read(folder .. "/net.dot"), 1, true)
  end)
end)
