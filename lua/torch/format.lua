-- The text of tostring(tensor) and tostring(storage), laid out as Torch7 does it.

local written = require("gtrun.base.written")

local ipairs, require, tostring, type = ipairs, require, tostring, type
local abs, floor, huge, log, max, min =
  math.abs, math.floor, math.huge, math.log, math.max, math.min
local concat, format, rep = table.concat, written.format, string.rep
local numberType = math.type

local LINE_WIDTH = 80
-- An abridged tensor has more elements than the first, and shows this many at each end of a row.
local MOST_UNABRIDGED, EDGE = 1000, 3

---How all the numbers of one tensor are written.
---@class torch.format.Style
---@field width integer
---@field conversion string for string.format, without the width
---@field scale? number common factor, printed once above the numbers

---@class torch.format.Survey
---@field smallest number magnitude, of the finite elements
---@field largest number
---@field whole boolean
---@field special boolean whether there is a NaN or an infinity

---@param values table numbers, nested to any depth
---@param found torch.format.Survey updated in place
local function survey(values, found)
  for _, value in ipairs(values) do
    if type(value) == "table" then
      survey(value, found)
    else
      local magnitude = abs(value + 0.0)
      if magnitude < huge then
        found.smallest, found.largest =
          min(found.smallest, magnitude), max(found.largest, magnitude)
        found.whole = found.whole and magnitude % 1 == 0
      else
        found.special = true
      end
    end
  end
end

---@param magnitude number
---@return integer digits before the point; zero or less below 1
local function digitsOf(magnitude)
  return (magnitude == 0 or magnitude == huge) and 1 or floor(log(magnitude, 10)) + 1
end

---@param values table
---@return torch.format.Style
local function chooseStyle(values)
  local found = { smallest = huge, largest = 0, whole = true, special = false }
  survey(values, found)
  local fewest, most = digitsOf(found.smallest), digitsOf(found.largest)
  if found.whole and most <= 9 then
    return { width = max(most + 1, found.special and #"-inf" or 0), conversion = ".0f" }
  elseif found.whole or most - fewest > 4 or most < -300 then
    return { width = max(abs(most), abs(fewest)) > 99 and 12 or 11, conversion = ".4e" }
  elseif most > 5 or most < 0 then
    return { width = 7, conversion = ".4f", scale = 10.0 ^ (most - 1) }
  end
  return { width = max(most, 1) + 6, conversion = ".4f" }
end

---@param style torch.format.Style
---@return fun(value: number): string
local function cellWriter(style)
  local pattern = "%" .. style.width .. style.conversion
  local scale, whole = style.scale or 1, style.conversion == ".0f"
  return function(value)
    if value ~= value then
      return rep(" ", style.width - 3) .. "nan" -- C would show the sign bit
    elseif whole and numberType(value) == "float" then
      value = value + 0.0 -- turns -0 into 0
    end
    return format(pattern, value / scale)
  end
end

---@param lines string[]
---@param values number[]
---@param style torch.format.Style
local function addColumn(lines, values, style)
  if style.scale then
    lines[#lines + 1] = format("%g *", style.scale)
  end
  local cell = cellWriter(style)
  for _, value in ipairs(values) do
    lines[#lines + 1] = cell(value)
  end
end

---Adds a matrix, in as many blocks of columns as the line width calls for.
---@param lines string[]
---@param rows number[][]
---@param style torch.format.Style
---@param indent string
local function addMatrix(lines, rows, style, indent)
  local cell, columns = cellWriter(style), #rows[1]
  local perBlock = (LINE_WIDTH - #indent) // (style.width + 1)
  for first = 1, columns, perBlock do
    local last = min(first + perBlock - 1, columns)
    if columns > perBlock then
      -- Only the first heading is indented, as in Torch7.
      lines[#lines + 1] = format("%sColumns %d to %d", first == 1 and indent or "\n", first, last)
    end
    if style.scale then
      lines[#lines + 1] = format("%s%g *", indent, style.scale)
    end
    for _, row in ipairs(rows) do
      local cells = {}
      for column = first, last do
        cells[#cells + 1] = cell(row[column])
      end
      lines[#lines + 1] = indent .. (style.scale and " " or "") .. concat(cells, " ")
    end
  end
end

---Adds every matrix of a tensor of three or more dimensions. The first index runs fastest.
---@param lines string[]
---@param values table
---@param sizes integer[]
---@param style torch.format.Style
local function addSlices(lines, values, sizes, style)
  local count = 1
  for dim = 1, #sizes - 2 do
    count = count * sizes[dim]
  end
  for slice = 0, count - 1 do
    local index, rows, rest = {}, values, slice
    for dim = 1, #sizes - 2 do
      index[dim], rest = rest % sizes[dim] + 1, rest // sizes[dim]
      rows = rows[index[dim]]
    end
    lines[#lines + 1] = format("%s(%s,.,.) = ", slice > 0 and "\n" or "", concat(index, ","))
    addMatrix(lines, rows, style, " ")
  end
end

local M = {}

---@param tensor any
---@return string
function M.tensor(tensor)
  if tensor:dim() == 0 then
    return format("[%s with no dimension]\n", tensor.__typename)
  end
  local lines, sizes = {}, {}
  for dim = 1, tensor:dim() do
    sizes[dim] = tensor:size(dim)
  end
  if tensor:nElement() > 0 then
    local values = tensor:totable()
    local style = chooseStyle(values)
    if #sizes == 1 then
      addColumn(lines, values, style)
    elseif #sizes == 2 then
      addMatrix(lines, values, style, "")
    else
      addSlices(lines, values, sizes, style)
    end
  end
  lines[#lines + 1] = format("[%s of size %s]\n", tensor.__typename, concat(sizes, "x"))
  return concat(lines, "\n")
end

---@param storage any
---@return string
function M.storage(storage)
  local lines, values = {}, storage:totable()
  addColumn(lines, values, chooseStyle(values))
  lines[#lines + 1] = format("[%s of size %d]\n", storage.__typename, #storage)
  return concat(lines, "\n")
end

---Puts a mark into the middle of a list that was cut out of a longer one.
---@param list string[]
---@param length integer of the whole
---@param mark string
---@return string[] list
local function marked(list, length, mark)
  if length > #list then
    table.insert(list, EDGE + 1, mark)
  end
  return list
end

---@param tensor any
---@param dim integer
---@return any ends a copy of the first and last slices along that dimension
local function endsOf(tensor, dim)
  local size = tensor:size(dim)
  return size <= 2 * EDGE and tensor
    or tensor:narrow(dim, 1, EDGE):cat(tensor:narrow(dim, size - EDGE + 1, EDGE), dim)
end

---@param lines string[]
---@param tensor any a vector or a matrix
local function addCorners(lines, tensor)
  local matrix = tensor:dim() == 1 and tensor:unfold(1, 1, 1) or tensor
  local rows = endsOf(endsOf(matrix, 1), 2):totable()
  local style = chooseStyle(rows)
  lines[#lines + 1] = style.scale and format("%g *", style.scale)
  local cell = cellWriter(style)
  for i, row in ipairs(rows) do
    for column, value in ipairs(row) do
      row[column] = cell(value)
    end
    rows[i] = concat(marked(row, matrix:size(2), " ..."), " ")
  end
  lines[#lines + 1] = concat(marked(rows, matrix:size(1), " ..."), "\n")
end

---As `tostring`; but of a large tensor only the corners, of its first and its last matrix, are read.
---@param object any a tensor or a storage
---@return string
function M.abridged(object)
  local isStorage = object.isContiguous == nil
  if (isStorage and #object or object:nElement()) <= MOST_UNABRIDGED then
    return tostring(object)
  end
  local class = require("torch").getmetatable((object.__typename:gsub("Storage$", "Tensor")))
  local tensor = isStorage and class.new(object) or object
  local lines, sizes = {}, tensor:size():totable()
  local leading = #sizes - 2
  local count = leading > 0 and tensor:nElement() // (sizes[#sizes] * sizes[#sizes - 1]) or 1
  for place = 1, min(count, 2) do
    local slice, index = tensor, {}
    for dim = 1, leading do
      index[dim] = place == 1 and 1 or sizes[dim]
      slice = slice:select(1, index[dim])
    end
    lines[#lines + 1] = place == 2 and (count > 2 and "\n...\n" or "") or nil
    lines[#lines + 1] = index[1] and format("(%s,.,.) = ", concat(index, ","))
    addCorners(lines, slice)
  end
  local footer = "[%s of size %s; print() shows all of it]\n"
  lines[#lines + 1] = format(footer, object.__typename, concat(sizes, "x"))
  return concat(lines, "\n")
end

return M
