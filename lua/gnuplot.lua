-- The charts of Torch7's gnuplot package, drawn as SVG files without gnuplot.

local draw = require("optim.plot")
local errors = require("gtrun.base.errors")
local open = require("torch.serial.open")
local torch = require("torch")

local ipairs, type = ipairs, type

local gnuplot = {}

---@class gnuplot.Figure
---@field file string
---@field curves? optim.Curve[]
---@field places? number[]
---@field picture? torch.Tensor in place of curves
---@field logscale? boolean
---@field words table<string, string> the title and the names of the axes

---@type table<integer, gnuplot.Figure>
local figures = {}
---@type integer?
local current

---Makes a figure the current one.
---@param number? integer a new one by default
---@return integer number
function gnuplot.figure(number)
  current = number or #figures + 1
  figures[current] = figures[current] or { file = ("gnuplot-%d.svg"):format(current), words = {} }
  return current
end

---@return gnuplot.Figure
local function active()
  return figures[gnuplot.figure(current)]
end

---Starts a figure with a file of its own, whose extension becomes .svg.
---@param name string
---@return integer number
function gnuplot.svgfigure(name)
  local number = gnuplot.figure()
  active().file = name:gsub("%.%a+$", "") .. ".svg"
  return number
end
gnuplot.pngfigure, gnuplot.pdffigure = gnuplot.svgfigure, gnuplot.svgfigure
gnuplot.epsfigure = gnuplot.svgfigure

local SIDE = 440

---@param matrix torch.Tensor
---@param title string
---@return string svg a grey cell for each element, from black for the lowest to white
local function shade(matrix, title)
  local rows, columns = matrix:size(1), matrix:size(2)
  local finite = matrix[(matrix * 0):eq(0)]
  local low = finite:nElement() > 0 and finite:min() or 0
  local range = finite:nElement() > 0 and finite:max() - low or 0
  local parts = {
    ('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d"'):format(SIDE, SIDE),
    ('viewBox="0 0 %d %d" shape-rendering="crispEdges">'):format(columns, rows),
    "<title>" .. title:gsub("&", "&amp;"):gsub("<", "&lt;") .. "</title>",
  }
  for y, row in ipairs(matrix:totable()) do
    for x, value in ipairs(row) do
      if value - value == 0 then
        local level = math.floor(range > 0 and (value - low) / range * 255 + 0.5 or 0)
        local cell = '<path d="M%d %dh1v1h-1z" fill="#%06x"/>'
        parts[#parts + 1] = cell:format(x - 1, y - 1, level * 0x10101)
      end
    end
  end
  return table.concat(parts, "\n") .. "\n</svg>\n"
end

---Writes the current figure, as every change to it does.
function gnuplot.plotflush()
  local figure = active()
  if figure.curves or figure.picture then
    local words = figure.words
    local axes = (words.y or "") .. (words.x and " against " .. words.x or "")
    local title = (words.title or "") .. (words.title and axes ~= "" and ": " or "") .. axes
    open.toReplace("gnuplot", figure.file, function(file)
      file:writeString(
        figure.picture and shade(figure.picture, title)
          or draw(figure.curves, figure.logscale, figure.places, title)
      )
    end)
    errors.warnOnce(figure.file, "gnuplot: the chart is in %s", figure.file)
  end
end

---Adds a curve. All curves share one list of places, in which each has a range of its own.
---@param figure { curves: optim.Curve[], places: number[] }
---@param parts any[] `[name,] [x,] y [, style]`; y may be a matrix of x and y
local function addCurve(figure, parts)
  local curve, vectors = { name = "", style = "-", values = {} }, {}
  for _, part in ipairs(parts) do
    if type(part) == "string" then
      curve[#vectors == 0 and "name" or "style"] = part
    elseif torch.isTensor(part) and part:dim() == 2 and part:size(2) <= 2 then
      table.move(part:t():totable(), 1, part:size(2), #vectors + 1, vectors)
    elseif torch.isTensor(part) and part:dim() <= 1 then
      vectors[#vectors + 1] = part:totable()
    else
      errors.raise("gnuplot.plot: expected vectors, got %s", errors.describe(part))
    end
  end
  local xs, ys = vectors[2] and vectors[1], vectors[#vectors]
  if not ys or #vectors > 2 or xs and #xs ~= #ys then
    errors.raise("gnuplot.plot: expected y, or x and y of one length, for each curve")
  end
  for i = 1, #figure.places do
    curve.values[i] = false
  end
  for i, y in ipairs(ys) do
    figure.places[#figure.places + 1], curve.values[#curve.values + 1] = xs and xs[i] or i, y
  end
  figure.curves[#figure.curves + 1] = curve
end

---@param ... any `[name,] [x,] y [, style]`, tables of those, or one list of such tables
function gnuplot.plot(...)
  local list, drawn = { ... }, { curves = {}, places = {} }
  if type(list[1]) ~= "table" then
    list = { list }
  elseif type(list[1][1]) == "table" then
    list = list[1]
  end
  for _, parts in ipairs(list) do
    addCurve(drawn, parts)
  end
  active().curves, active().places = drawn.curves, drawn.places
  active().picture = nil
  gnuplot.plotflush()
end

---`([x,] y)`
---@param x torch.Tensor
---@param y? torch.Tensor
function gnuplot.bar(x, y)
  gnuplot.plot(y and { x, y, "|" } or { x, "|" })
end

---@param values torch.Tensor
---@param bins? integer 100 by default
---@param low? number the lowest value by default
---@param high? number
function gnuplot.hist(values, bins, low, high)
  if not torch.isTensor(values) or values:nElement() == 0 then
    errors.raise("gnuplot.hist: expected some values, got %s", errors.describe(values))
  end
  values, bins = values:double(), bins or 100
  low, high = low or values:min(), high or values:max()
  local middles = torch.range(torch.DoubleTensor(), 1, bins):add(-0.5):mul((high - low) / bins)
  gnuplot.bar(middles:add(low), values:histc(bins, low, high))
end

---@param matrix torch.Tensor drawn in grey, whatever palette follows
function gnuplot.imagesc(matrix)
  if not torch.isTensor(matrix) or matrix:dim() ~= 2 then
    errors.raise("gnuplot.imagesc: expected a matrix, got %s", errors.describe(matrix))
  end
  active().picture = matrix:double():clone()
  gnuplot.plotflush()
end

---Writes the current figure once more, under a name whose extension becomes .svg.
---@param name string
function gnuplot.figprint(name)
  local figure, own = active(), active().file
  local _ <close> = setmetatable({}, {
    __close = function()
      figure.file = own
    end,
  })
  figure.file = name:gsub("%.%a+$", "") .. ".svg"
  gnuplot.plotflush()
end

for name, key in pairs({ title = "title", xlabel = "x", ylabel = "y" }) do
  gnuplot[name] = function(text)
    active().words[key] = text
    gnuplot.plotflush()
  end
end

---@param on? boolean|string for the vertical axis
function gnuplot.logscale(on)
  active().logscale = on and on ~= "off" or false
  gnuplot.plotflush()
end

---@param number? integer the current figure by default
function gnuplot.close(number)
  number = number or current or 0
  figures[number], current = nil, number ~= current and current or nil
end

function gnuplot.closeall()
  figures, current = {}, nil
end

---These only change the look of a chart, which is fixed.
for name in ("axis grid movelegend raw setterm setgnuplotexe setgnuplotterminal"):gmatch("%S+") do
  gnuplot[name] = function() end
end

_G.gnuplot = gnuplot
return gnuplot
