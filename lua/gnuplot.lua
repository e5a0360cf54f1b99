-- Charts, written as SVG files. The names are those of Torch7's package, but the gnuplot program is
-- not used, and no window opens. Every call rewrites the current figure's file, by default
-- gnuplot-1.svg.

local errors = require("gtrun.base.errors")
local open = require("torch.serial.open")
local torch = require("torch")

local ipairs, require, type = ipairs, require, type

local gnuplot = {}

---@class gnuplot.Figure : gtrun.chart.Chart
---@field file string
---@field curves? gtrun.chart.Curve[]
---@field matrix? torch.Tensor in place of curves
---@field grey? boolean

---@type table<integer, gnuplot.Figure>
local figures = {}
---@type integer?
local current
---@type table<string, boolean> the files that the script has named itself, or has been told of
local known = {}

---Makes a figure the current one. Figure n is written to gnuplot-n.svg.
---@param number? integer a new one by default
---@return integer number
function gnuplot.figure(number)
  current = number or #figures + 1
  figures[current] = figures[current] or { file = ("gnuplot-%d.svg"):format(current) }
  return current
end

---@return gnuplot.Figure
local function active()
  return figures[gnuplot.figure(current)]
end

---@param name string
---@return string file
local function asSvg(name)
  known[name] = true
  return name:gsub("%.%a+$", "") .. ".svg"
end

---`svgfigure(name): integer`, `pngfigure`, `pdffigure`, `epsfigure`
---Starts a figure with a file of its own. That is always SVG, and its extension becomes .svg.
---@param name string
---@return integer number
function gnuplot.svgfigure(name)
  local number = gnuplot.figure()
  active().file = asSvg(name)
  return number
end
gnuplot.pngfigure, gnuplot.pdffigure = gnuplot.svgfigure, gnuplot.svgfigure
gnuplot.epsfigure = gnuplot.svgfigure

---@param figure gnuplot.Figure
---@param name string
local function write(figure, name)
  local svg = figure.matrix and require("gtrun.chart.heatmap")(figure.matrix, figure, figure.grey)
    or figure.curves and require("gtrun.chart.curves")(figure)
  if svg then
    open.toReplace("gnuplot", name, function(file)
      file:writeString(svg)
    end)
    if not known[name] then
      io.stderr:write("gnuplot: the chart is in ", name, "\n")
      known[name] = true
    end
  end
end

---Writes the current figure, as every change to it already does.
function gnuplot.plotflush()
  write(active(), active().file)
end

---@param curves gtrun.chart.Curve[]
local function show(curves)
  active().curves, active().matrix = curves, nil
  gnuplot.plotflush()
end

---@param value any
---@return boolean
local function isNumbers(value)
  return type(value) == "table" and type(value[1]) == "number"
end

---@param parts any[] `[name,] [x,] y [, style]`; y may be a matrix of x and y
---@return gtrun.chart.Curve
local function curveOf(parts)
  local curve, vectors = { name = "", style = "-" }, {}
  for _, part in ipairs(parts) do
    if type(part) == "string" then
      curve[#vectors == 0 and "name" or "style"] = part
    elseif torch.isTensor(part) and part:dim() == 2 and part:size(2) <= 2 then
      table.move(part:t():totable(), 1, part:size(2), #vectors + 1, vectors)
    elseif torch.isTensor(part) and part:dim() <= 1 then
      vectors[#vectors + 1] = part:totable()
    elseif isNumbers(part) then
      vectors[#vectors + 1] = table.move(part, 1, #part, 1, {})
    else
      errors.raise("gnuplot.plot: expected vectors, got %s", errors.describe(part))
    end
  end
  curve.xs, curve.ys = vectors[2] and vectors[1], vectors[#vectors]
  if not curve.ys or #vectors > 2 or curve.xs and #curve.xs ~= #curve.ys then
    errors.raise("gnuplot.plot: expected y, or x and y of one length, for each curve")
  end
  return curve
end

---`([name,] [x,] y [, style])`, `(curves...)`
---Draws a curve, or several: each is then a table of those arguments. `x` and `y` are vectors or lists
---of numbers, and `x` counts from 1 by default. `name` goes into the legend. `style` is "-" for a line,
---the default, "+" for points, "+-" for both, or "|" for bars.
---Points that are not finite are left out.
---
---```lua
---local gnuplot = require("gnuplot")
---gnuplot.svgfigure("loss.svg")
---gnuplot.plot({ "train", { 0.9, 0.5, 0.3 } }, { "test", { 1.0, 0.7, 0.6 }, "+-" })
---gnuplot.xlabel("epoch")
---gnuplot.ylabel("loss")
---```
---@param ... any
function gnuplot.plot(...)
  local list, curves = { ... }, {}
  if type(list[1]) ~= "table" or isNumbers(list[1]) then
    list = { list }
  elseif type(list[1][1]) == "table" and not isNumbers(list[1][1]) then
    list = list[1]
  end
  for i, parts in ipairs(list) do
    curves[i] = curveOf(parts)
  end
  show(curves)
end

---`([x,] y)` Draws a bar from 0 to each value of a vector or a list.
---@param x torch.Tensor|number[]
---@param y? torch.Tensor|number[] the values, if the first argument gives their places
function gnuplot.bar(x, y)
  show({ curveOf(y and { x, y, "|" } or { x, "|" }) })
end

---Draws a histogram. Values that are not finite are left out.
---@param values torch.Tensor|number[]
---@param bins? integer 100 by default
---@param low? number the lowest value by default
---@param high? number the highest by default
function gnuplot.hist(values, bins, low, high)
  local all = isNumbers(values) and torch.DoubleTensor(values)
    or torch.isTensor(values) and values:double()
  ---@type any
  local finite = all and all:nElement() > 0 and all[(all * 0):eq(0)]
  if not finite or finite:nElement() == 0 then
    errors.raise("gnuplot.hist: expected some finite values, got %s", errors.describe(values))
  end
  bins, low, high = bins or 100, low or finite:min(), high or finite:max()
  if low == high then
    low, high = low - 1, high + 1
  end
  local width = (high - low) / bins
  local middles = torch.range(torch.DoubleTensor(), 1, bins):add(-0.5):mul(width):add(low)
  local curve = curveOf({ middles, finite:histc(bins, low, high), "|" })
  curve.barWidth = width
  show({ curve })
end

---Draws a matrix as coloured cells beside a scale. Of more than 360 rows or columns, it picks 360.
---@param matrix torch.Tensor
---@param palette? string "gray" gives shades of grey; anything else, colours
function gnuplot.imagesc(matrix, palette)
  if not torch.isTensor(matrix) or matrix:dim() ~= 2 then
    errors.raise("gnuplot.imagesc: expected a matrix, got %s", errors.describe(matrix))
  end
  active().matrix, active().grey = matrix:double():clone(), palette == "gray" or palette == "grey"
  gnuplot.plotflush()
end

---Writes the current figure once more, under a name whose extension becomes .svg.
---@param name string
function gnuplot.figprint(name)
  write(active(), asSvg(name))
end

---`gnuplot.title(text)`, `xlabel`, `ylabel` Sets the title of the chart, or of one of its axes.

for _, name in ipairs({ "title", "xlabel", "ylabel" }) do
  gnuplot[name] = function(text)
    active()[name] = text
    gnuplot.plotflush()
  end
end

---Makes the vertical axis logarithmic, which leaves out values that are not above 0.
---@param on? boolean|string false or "off" makes it linear again
function gnuplot.logscale(on)
  active().logscale = on and on ~= "off" or false
  gnuplot.plotflush()
end

---Fixes the ends of the axes of curves and bars.
---@param limits table|string `{xmin, xmax, ymin, ymax}`, in which "" leaves an end to the data. Any
---string, such as "auto", leaves them all
function gnuplot.axis(limits)
  local ends = {}
  for i = 1, type(limits) == "table" and 4 or 0 do
    local limit = tonumber(limits[i])
    ends[i] = limit and limit - limit == 0 and limit or false
    if i % 2 == 0 and ends[i] and ends[i - 1] and ends[i - 1] >= ends[i] then
      errors.warnOnce(
        "axis",
        "gnuplot.axis: %s to %s does not rise, and is ignored",
        ends[i - 1],
        limit
      )
      ends[i - 1], ends[i] = false, false
    end
  end
  active().limits = ends
  gnuplot.plotflush()
end

---Forgets a figure. Its file stays.
---@param number? integer the current figure by default
function gnuplot.close(number)
  number = number or current or 0
  figures[number], current = nil, number ~= current and current or nil
end

---Forgets every figure.
function gnuplot.closeall()
  figures, current = {}, nil
end

---`gnuplot.grid(...)`, `movelegend`, `raw`, `setterm`, `setgnuplotexe`, `setgnuplotterminal`
---These have no effect. A chart always has a grid, and its legend on the right.

for name in ("grid movelegend raw setterm setgnuplotexe setgnuplotterminal"):gmatch("%S+") do
  gnuplot[name] = function() end
end

_G.gnuplot = gnuplot
return gnuplot
