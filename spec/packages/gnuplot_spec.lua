local gnuplot = require("gnuplot")
local refuses = require("spec.support.refuses")
local scratch = require("spec.lua.scratch")
local torch = require("torch")
require("spec.support")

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

-- The texts with an anchor: "middle" for the horizontal axis, and "end" for the vertical one.
local function ticks(svg, anchor)
  local texts = {}
  for text in svg:gmatch('text%-anchor="' .. anchor .. '">(.-)<') do
    texts[#texts + 1] = text
  end
  return table.concat(texts, " ")
end

-- Each bar's height, in pixels. The data's area is 360 high.
local function bars(svg)
  local heights = {}
  for base, top in svg:gmatch("M[%d.]+ ([%d.]+)V([%d.]+)H") do
    heights[#heights + 1] = base - top
  end
  return torch.Tensor(heights)
end

describe("gnuplot", function()
  it("puts ticks at round numbers", function()
    local svg = drawn(gnuplot.plot, torch.linspace(1.207, -0.011, 96))
    assert.equal("0 20 40 60 80 100", ticks(svg, "middle"))
    assert.equal("-0.2 0 0.2 0.4 0.6 0.8 1.0 1.2 1.4", ticks(svg, "end"))
    svg = drawn(gnuplot.plot, { 1.1e-6, 3e-6 })
    assert.same(
      { "1 2", "1e-06 1.5e-06 2e-06 2.5e-06 3e-06" },
      { ticks(svg, "middle"), ticks(svg, "end") }
    )
  end)

  it("puts a logarithmic axis's ticks at powers of ten", function()
    local svg = drawn(function()
      gnuplot.logscale(true)
      gnuplot.plot({ 3, 0, 0.002 })
    end)
    assert.equal("0.001 0.01 0.1 1 10", ticks(svg, "end"))
  end)

  it("gives each axis its title and its limits", function()
    local svg = drawn(function()
      gnuplot.plot({ "a & b", { 1, 50 } })
      gnuplot.xlabel("step")
      gnuplot.ylabel("loss")
      gnuplot.axis({ "", "", 0, 4 })
    end)
    for _, part in ipairs({ '"14">step<', 'rotate(-90)">loss<', ">a &amp; b<" }) do
      assert.matches(part, svg, 1, true)
    end
    assert.equal("0 1 2 3 4", ticks(svg, "end"))
  end)

  it("draws bars from zero", function()
    assert.all_close({ 324, 327.6, 331.2 }, bars(drawn(gnuplot.bar, { 90, 91, 92 })))
    assert.all_close({ 240, -120 }, bars(drawn(gnuplot.bar, torch.Tensor({ 2, -1 }))))
  end)

  it("draws a bar for each bin of a histogram", function()
    local svg = drawn(gnuplot.hist, torch.FloatTensor({ 0, 0.5, 0.7, 1.5, 0 / 0, 2.5, 3 }), 3)
    assert.all_close({ 360, 120, 240 }, bars(svg))
  end)

  it("draws any values with finite coordinates", function()
    for _, values in ipairs({ { 0 / 0 }, { 0, 0 }, { 1e308, -1e308 }, { 1e-320 }, { 1, 1 + 1e-15 } }) do
      for _, logscale in ipairs({ false, true }) do
        local svg = drawn(function()
          gnuplot.logscale(logscale)
          gnuplot.plot({ values }, { values, "|" })
        end)
        assert.is_nil(svg:find("nan") or svg:find("inf"))
      end
    end
  end)

  it("shades a matrix, and leaves NaN blank", function()
    local cells, matrix = {}, torch.Tensor({ { -1, 0 / 0 }, { 4, 0 } })
    for place, colour in
      drawn(gnuplot.imagesc, matrix, "gray"):gmatch('M(%d %d)h1v1h%-1z" fill="#(%x+)')
    do
      cells[place] = colour
    end
    assert.same({ ["0 0"] = "000000", ["0 1"] = "ffffff", ["1 1"] = "333333" }, cells)
    assert.matches('M0 1h1v1h%-1z" fill="#faeb32".*>4<', drawn(gnuplot.imagesc, matrix))
    refuses("expected a matrix", gnuplot.imagesc, torch.ones(2))
  end)
end)
