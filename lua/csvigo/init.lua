-- The csvigo package: CSV files as tables of strings.

local Sheet = require("csvigo.sheet")
local columns = require("csvigo.columns")
local dok = require("dok")
local errors = require("gtrun.base.errors")
local open = require("torch.serial.open")
local records = require("csvigo.records")
local text = require("csvigo.text")
local torch = require("torch")

local concat, ipairs, setmetatable, tostring, type =
  table.concat, ipairs, setmetatable, tostring, type

---@class csvigo
---@field [string] any
local csvigo = {}
_G.csvigo = csvigo

---@param name string
---@param value any
---@param valid any
---@param expected string
local function expect(name, value, valid, expected)
  if not valid then
    local got = type(value) == "string" and "'" .. value .. "'" or errors.describe(value)
    errors.raise("csvigo: expected %s as %s, got %s", expected, name, got)
  end
end

---@param path any
---@param separator any
---@return string path with `~` expanded
local function checkFile(path, separator)
  expect("path", path, type(path) == "string", "a file name")
  local single = separator == nil or type(separator) == "string" and separator:find('^[^"\r\n]$')
  expect("separator", separator, single, "one character")
  local home = path:find("^~/") and os.getenv("HOME")
  return home and home .. path:sub(2) or path
end

---`dok.unpack`, but a name that is no parameter's is an error.
---@param arguments any[]
---@param op string
---@param description string
---@param ... table the parameters
---@return table options
local function unpackStrictly(arguments, op, description, ...)
  local names, known = {}, {}
  for i, parameter in ipairs({ ... }) do
    names[i], known[parameter.arg] = parameter.arg, true
  end
  for name in pairs(#arguments == 1 and type(arguments[1]) == "table" and arguments[1] or {}) do
    if type(name) == "string" and not known[name] then
      errors.raise("%s: unknown option '%s'; the options are %s", op, name, concat(names, ", "))
    end
  end
  return (dok.unpack(arguments, op, description, ...))
end

---@param sheet csvigo.Sheet
---@return string[][]
local function allRows(sheet)
  local rows = {}
  for row = 1, #sheet.starts do
    rows[row] = sheet:row(row)
  end
  return rows
end

---Keeps only the text, and splits a row each time that it is read.
---@param sheet csvigo.Sheet
---@return string[][]
local function lazyRows(sheet)
  local count = #sheet.starts
  return setmetatable({}, {
    __index = function(_, row)
      return sheet:row(row)
    end,
    __newindex = function()
      errors.raise("csvigo: the rows of mode 'large' cannot be changed")
    end,
    __len = function()
      return count
    end,
    __pairs = ipairs,
    __tostring = function()
      local lines = {}
      for row = 1, math.min(count, 10) do
        lines[row] = records.join(sheet:row(row) or {}, ",")
      end
      return concat(lines) .. ("[%d rows]"):format(count)
    end,
  })
end

local HEADERS = { [true] = true, [false] = false, ["true"] = true, ["false"] = false }
local MODES = { raw = allRows, large = lazyRows, tidy = true, query = true }

---See docs/reference/formats.md.
---@param ... any in order, or as one table of names
---@return any data
---@return any ... with `column_order` the columns, after their names; with `lines`, a function
function csvigo.load(...)
  local options = unpackStrictly(
    { ... },
    "csvigo.load",
    "reads a CSV file",
    { arg = "path", type = "string", help = "the file", req = true },
    { arg = "separator", type = "string", help = "one character; found out if not given" },
    { arg = "mode", type = "string", help = "tidy, raw, query or large", default = "tidy" },
    { arg = "header", type = "boolean", help = "whether a row has the names", default = "auto" },
    { arg = "verbose", type = "boolean", help = "say what was read", default = true },
    { arg = "skip", type = "number", help = "lines to pass over first", default = 0 },
    { arg = "column_order", type = "boolean", help = "return the names first", default = false },
    { arg = "decimal", type = "string", help = "',' or '.'; found out if not given" },
    { arg = "lines", type = "boolean", help = "return each row's line last", default = false }
  )
  local path, mode = checkFile(options.path, options.separator), options.mode
  local header, decimal, skip = options.header, options.decimal, options.skip
  expect("mode", mode, MODES[mode], "tidy, raw, query or large")
  expect("header", header, header == "auto" or HEADERS[header] ~= nil, "true, false or 'auto'")
  expect("decimal", decimal, not decimal or decimal == "," or decimal == ".", "',' or '.'")
  expect("skip", skip, type(skip) == "number" and skip >= 0, "a count of lines")
  local sheet = Sheet.open(path, options, HEADERS[header])
  if options.verbose then
    print("<csv>", ("read %d rows from %s"):format(#sheet.starts, path))
  end
  local results, namesRow = {}, 0
  if MODES[mode] ~= true then
    results[1] = MODES[mode](sheet)
  else
    local tidy, names = columns.read(sheet, HEADERS[header])
    results = mode == "query" and { columns.query(tidy, names) }
      or options.column_order and { names, tidy }
      or { tidy }
    namesRow = #sheet.starts - #(tidy[names[1]] or {})
  end
  results[#results + 1] = options.lines
      and function(row)
        return sheet:lineOf(row + namesRow)
      end
    or nil
  return table.unpack(results)
end

---@param what string
---@param list any
---@return any[]
local function asList(what, list)
  list = torch.isTensor(list) and list:dim() <= 1 and list:totable() or list
  expect(what, list, type(list) == "table", "a list or a vector")
  return list
end

---@param tidy table
---@param names any[]
---@param header boolean
---@return any[][] rows
local function transpose(tidy, names, header)
  local rows, skipped, height = { header and names or nil }, header and 1 or 0, nil
  for i, name in ipairs(names) do
    local values = asList(("the column '%s'"):format(name), tidy[name])
    if #values ~= (height or #values) then
      local message = "csvigo: the column '%s' has %d values, but '%s' has %d"
      errors.raise(message, name, #values, names[1], height)
    end
    height = #values
    for row = 1, height do
      rows[row + skipped] = rows[row + skipped] or {}
      rows[row + skipped][i] = values[row] == nil and "" or values[row]
    end
  end
  return rows
end

---Replaces the file only once the new one is complete.
---@param ... any in order, or as one table of names
function csvigo.save(...)
  local options = unpackStrictly(
    { ... },
    "csvigo.save",
    "writes a CSV file",
    { arg = "path", type = "string", help = "the file", req = true },
    { arg = "data", type = "table", help = "rows, named columns or a query", req = true },
    { arg = "separator", type = "string", help = "one character", default = "," },
    { arg = "mode", type = "string", help = "raw, tidy or query", default = "autodetect" },
    { arg = "header", type = "boolean", help = "write the columns' names", default = true },
    { arg = "verbose", type = "boolean", help = "say what was written", default = true },
    { arg = "column_order", type = "table", help = "the columns to write" },
    { arg = "nan_as_missing", type = "boolean", help = "leave NaN empty", default = false }
  )
  local path, data, mode = checkFile(options.path, options.separator), options.data, options.mode
  expect("mode", mode, MODES[mode] or mode == "autodetect", "raw, tidy or query")
  local names = options.column_order
  if type(data) == "function" then
    data, names = data("all"), names or data("vars")
  end
  expect("data", data, type(data) == "table", "a table")
  if mode == "tidy" or mode == "query" or mode == "autodetect" and #data == 0 then
    data = transpose(data, names or columns.names(data), options.header)
  end
  open.toReplace("csvigo", path, function(file)
    for row = 1, #data do
      local cells = asList("row " .. row, data[row])
      file:writeString(records.join(cells, options.separator, options.nan_as_missing))
    end
  end)
  if options.verbose then
    print("<csv>", ("wrote %d rows to %s"):format(#data, path))
  end
end

---A CSV file that is read or written a row at a time.
---@class csvigo.File
---@field filepath string
---@field separator? string
---@field nan_as_missing? boolean
---@field sheet? csvigo.Sheet while open for reading
---@field file? file* while open for writing
---@field rowsRead integer
local File = torch.class("csvigo.File", nil, csvigo)

---@param path string
---@param mode? string "r", the default, "w" or "a"
---@param separator? string
---@param nanAsMissing? boolean
function File:__init(path, mode, separator, nanAsMissing)
  mode = mode or "r"
  expect("mode", mode, tostring(mode):find("^[rwa]b?$"), "r, w or a")
  self.filepath, self.separator = checkFile(path, separator), separator
  self.nan_as_missing, self.rowsRead = nanAsMissing, 0
  if mode:find("r") then
    self.sheet = Sheet.open(self.filepath, { separator = separator })
  else
    self.file = self:checked(io.open(self.filepath, mode))
  end
end

---@param result any of a call to `io`
---@param problem? string
---@return any result
function File:checked(result, problem)
  return result or text.fail(self.filepath, "cannot be written: %s", problem)
end

---@return string[]? cells nil at the end
function File:read()
  if not self.sheet then
    text.fail(self.filepath, "is not open for reading")
  end
  self.rowsRead = self.rowsRead + 1
  return self.sheet:row(self.rowsRead)
end

---@return string[][] rows those not yet read
function File:readall()
  local rows = {}
  for cells in self.read, self do
    rows[#rows + 1] = cells
  end
  return rows
end

---@param cells any[]
function File:write(cells)
  if not self.file then
    text.fail(self.filepath, "is not open for writing")
  end
  local line = records.join(asList("the row", cells), self.separator or ",", self.nan_as_missing)
  self:checked(self.file:write(line))
end

---@param rows any[][]
---@return true
function File:writeall(rows)
  for _, cells in ipairs(rows) do
    self:write(cells)
  end
  return true
end

function File:close()
  local file = self.file
  self.sheet, self.file = nil, nil
  if file then
    self:checked(file:close())
  end
end

return csvigo
