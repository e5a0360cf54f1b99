-- The `display` package, without its web server: each window is a file. Every function returns the
-- window's id, which replaces the same file when it is passed back as the option `win`.

local errors = require("gtrun.base.errors")
local open = require("torch.serial.open")
local panes = require("display.panes")
local plot = require("gtrun.chart.curves")
local torch = require("torch")

local ipairs, require, tostring, type = ipairs, require, tostring, type

local display = {}

---@class display.Options
---@field win? string|number
---@field title? string
---@field labels? string[] of a plot's columns
---@field xlabel? string by default the first of those
---@field ylabel? string
---@field logscale? boolean
---@field min? number the value shown as black
---@field max? number the value shown as white
---@field nperrow? integer
---@field padding? integer

---@param options display.Options
---@param extension string
---@param text string
---@return string|number win
local function write(options, extension, text)
  local id = options.win or panes.newId()
  open.toReplace("display", panes.file(id, extension), function(file)
    file:writeString(text)
  end)
  return id
end

---There is no server to configure.
function display.configure() end

---Shows an image, or a grid of a batch or list of them, each scaled to its own range.
---@param images torch.Tensor|torch.Tensor[]
---@param options? display.Options
---@return string|number win
function display.image(images, options)
  options = options or {}
  local count = torch.isTensor(images) and images:dim() > 0 and images:size(1)
    or type(images) == "table" and #images
  return require("image").display({
    image = images,
    win = options.win,
    min = options.min,
    max = options.max,
    scaleeach = true,
    padding = options.padding or 2,
    nrow = options.nperrow or math.ceil(math.sqrt(count or 1)),
  }).id
end
display.images = display.image

---Draws each column of the data against the first.
---@param data torch.Tensor|number[][] a row for each point
---@param options? display.Options
---@return string|number win
function display.plot(data, options)
  options = options or {}
  local rows = torch.isTensor(data) and data:totable() or data
  if type(rows) ~= "table" then
    errors.raise("display.plot: expected a matrix or a list of rows, got %s", errors.describe(data))
  end
  local places, curves = {}, {}
  for i, row in ipairs(rows) do
    if type(row) ~= "table" or type(row[1]) ~= "number" or row[1] - row[1] ~= 0 then
      errors.raise("display.plot: row %d must be a list that starts with a finite number", i)
    end
    places[i] = row[1]
    for column = #curves + 2, #row do
      local name = options.labels and options.labels[column] or "column " .. column
      curves[column - 1] = { name = name, style = "-", xs = places, ys = {} }
    end
  end
  for column, curve in ipairs(curves) do
    for i, row in ipairs(rows) do
      curve.ys[i] = row[column + 1] or false
    end
  end
  return write(
    options,
    "svg",
    plot({
      curves = curves,
      logscale = options.logscale,
      title = options.title,
      xlabel = options.xlabel or options.labels and options.labels[1],
      ylabel = options.ylabel,
    })
  )
end

---@param text any
---@param options? display.Options
---@return string|number win
function display.text(text, options)
  return write(options or {}, "txt", tostring(text) .. "\n")
end

return display
