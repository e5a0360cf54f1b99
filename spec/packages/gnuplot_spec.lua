local gnuplot = require("gnuplot")
local refuses = require("spec.support.refuses")
local scratch = require("spec.lua.scratch")
local torch = require("torch")

-- Draws into a figure, prints that under another name, and returns the second file's text.
local function drawn(draw, ...)
  local folder, arguments = scratch.directory(), { ... }
  local _, problem = scratch.capture(function()
    gnuplot.pngfigure(folder .. "/a.png")
    draw(table.unpack(arguments))
    gnuplot.figprint(folder .. "/b.png")
    gnuplot.close()
  end)
  assert.is_nil(problem)
  local file <close> = io.open(folder .. "/b.svg")
  local text = file:read("a")
  require("paths").rmall(folder, "yes")
  return text
end

describe("gnuplot", function()
  it("draws a bar for each bin of a histogram", function()
    local svg = drawn(gnuplot.hist, torch.FloatTensor({ 0, 0.5, 0.7, 1.5, 2.5, 3 }), 3)
    assert.matches('d="M80.0 20.0V400M390.0 400.0V400M700.0 210.0V400"', svg, 1, true)
  end)

  it("shades a matrix, and leaves NaN blank", function()
    local cells = {}
    local svg = drawn(gnuplot.imagesc, torch.Tensor({ { -1, 0 / 0 }, { 4, 0 } }))
    for place, colour in svg:gmatch('M(%d %d)h1v1h%-1z" fill="#(%x+)') do
      cells[place] = colour
    end
    assert.same({ ["0 0"] = "000000", ["0 1"] = "ffffff", ["1 1"] = "333333" }, cells)
    refuses("expected a matrix", gnuplot.imagesc, torch.ones(2))
  end)
end)
