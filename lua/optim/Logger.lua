-- Writes rows of named figures to a file, with tabs between them, and plots them.

local errors = require("gtrun.base.errors")
local paths = require("paths")
local torch = require("torch")

local concat, format, sort = table.concat, require("gtrun.base.written").format, table.sort
local ipairs, next, pairs, tostring, type = ipairs, next, pairs, tostring, type

---```lua
---local logger = optim.Logger("loss.log"):setNames({ "train", "test" })
---logger:add({ 0.9, 1.1 })
---logger:add({ 0.5, 0.8 })
---logger:plot() -- writes loss.log.svg
---```
---@class optim.Logger
---@field name string
---@field file file*
---@field names string[]
---@field symbols table<string|integer, any[]> the values of each column, by name and by place
---@field styles table
---@field showPlot boolean has no effect: plots are only saved
local Logger = torch.class("optim.Logger", nil, require("optim"))

---@param name? string of the file, whose folder is made if need be; standard output by default
---@param timestamp? boolean add the time to the name
function Logger:__init(name, timestamp)
  self.name, self.file = "stdout", io.stdout
  if name then
    self.name = name .. (timestamp and os.date("-%Y_%m_%d_%X") or "")
    paths.mkdir(paths.dirname(name))
    local file, problem = io.open(self.name, "w")
    self.file = file or errors.raise("Logger: cannot write %s", problem) --[[@as file*]]
  end
  self.names, self.symbols, self.styles, self.showPlot = {}, {}, {}, true
end

---@param self optim.Logger
---@param cells string[]
local function writeRow(self, cells)
  local texts = {}
  for i, cell in ipairs(cells) do
    texts[i] = tostring(cell):gsub("[\t\r\n]", " ") -- these would start another cell or row
  end
  local written, problem = self.file:write(concat(texts, "\t"), "\t\n")
  if written then
    written, problem = self.file:flush()
  end
  if not written then
    errors.raise("Logger: cannot write %s: %s", self.name, problem)
  end
end

---Names the columns.
---@param names string[]
---@return self
function Logger:setNames(names)
  self.names = names
  writeRow(self, names)
  return self
end

---Writes a row.
---@param values table a list, or by name; without setNames, the first row's keys are sorted for that
function Logger:add(values)
  if type(values) ~= "table" then
    errors.raise("Logger: expected a table of values, got %s", errors.describe(values))
  elseif #self.names == 0 then
    local names = {}
    for name in pairs(values) do
      names[#names + 1] = name
    end
    sort(names)
    self:setNames(names)
  end
  local cells = {}
  for i, name in ipairs(self.names) do
    local value, column = values[name] or values[i], self.symbols[name] or {}
    column[#column + 1] = value or ""
    self.symbols[name], self.symbols[i] = column, column
    cells[i] = type(value) == "number" and format("%11.4e", value) or tostring(value or "")
  end
  writeRow(self, cells)
end

---Chooses which columns `plot` draws, and how.
---@param styles table by name or by place: "-" a line, "+" points, "+-" both, "|" bars
---@return self
function Logger:style(styles)
  self.styles = styles
  return self
end

---Has no effect: plots are only saved.
---@param show boolean
---@return self
function Logger:display(show)
  self.showPlot = show
  return self
end

---Chooses whether `plot` has a logarithmic vertical axis.
---@param logscale boolean
---@return self
function Logger:setlogscale(logscale)
  self.logscale = logscale
  return self
end

---Draws the columns that have a style, or else all, into an SVG file: the log's name plus ".svg".
---Beyond 512 rows it draws the lowest and the highest of each stretch.
---@param styles? table in place of those given to `style`
function Logger:plot(styles)
  if self.file == io.stdout then
    errors.warnOnce("plot", "Logger: plot needs a logger that was given a file name")
    return
  end
  styles = styles or self.styles
  local curves = {}
  for i, name in ipairs(self.names) do
    local style = styles[name] or styles[i] or next(styles) == nil and "-"
    local values = self.symbols[name] or {}
    if style then
      local rows = require("gtrun.chart.outline")(values, self.logscale)
      curves[#curves + 1] = { name = name, ys = values, rows = rows, style = tostring(style) }
    end
  end
  local svg =
    require("gtrun.chart.curves")({ curves = curves, logscale = self.logscale, xlabel = "row" })
  local file, problem = io.open(self.name .. ".svg", "w")
  if file then
    problem = select(2, file:write(svg))
    problem = select(2, file:close()) or problem
  end
  if problem then
    errors.raise("Logger: cannot write the plot: %s", problem)
  end
end

return torch.getconstructortable("optim.Logger")
