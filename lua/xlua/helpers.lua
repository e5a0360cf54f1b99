-- The rarer functions of xlua.

local errors = require("gtrun.base.errors")

local ipairs, load, pairs, select, type = ipairs, load, pairs, select, type
local concat, sort = table.concat, table.sort

local helpers = {}

---@param value any
---@return string source
local function literal(value)
  if type(value) == "string" then
    return (("%q"):format(value):gsub("\\\n", "\\n"))
  end
  return type(value) == "table" and helpers.table2string(value) or _G.tostring(value)
end

---@param entries table
---@param lines? boolean an entry on each line, in place of Lua source
---@return string
function helpers.table2string(entries, lines)
  local parts, named = {}, {}
  for i, value in ipairs(entries) do
    parts[i] = literal(value)
  end
  for key, value in pairs(entries) do
    if not parts[key] then
      local isName = type(key) == "string" and key:find("^[%a_][%w_]*$")
      local label = isName and key or "[" .. literal(key) .. "]"
      named[#named + 1] = label .. (lines and " : " or "=") .. literal(value)
    end
  end
  sort(named)
  table.move(named, 1, #named, #parts + 1, parts)
  return lines and "{\n   " .. concat(parts, "\n   ") .. "\n}" or "{" .. concat(parts, ",") .. "}"
end

---Prints values on one line, and shows what tables hold.
---@param ... any
function helpers.print(...)
  local texts = {}
  for i = 1, select("#", ...) do
    local value = select(i, ...)
    texts[i] = type(value) == "table" and require("gtrun.base.pretty").text(value)
      or _G.tostring(value)
  end
  io.write(concat(texts, "    "), "\n")
end

---From now on, what `print` and `io.write` show also goes to a file.
---@param name string
---@param append? boolean
function helpers.log(name, append)
  local paths, write = require("paths"), io.write
  paths.mkdir(paths.dirname(name))
  local file, problem = io.open(name, append and "a" or "w")
  if not file then
    return errors.raise("xlua.log: cannot write %s", problem)
  end
  rawset(io, "write", function(...)
    assert(file:write(...)):flush()
    return write(...)
  end)
  _G.print = helpers.print
end

---@param name string
---@return boolean found
---@return string? file
function helpers.installed(name)
  local file = package.searchpath(name, package.path .. ";" .. package.cpath)
  return file ~= nil, file
end

---@param name string such as "nn.Linear"
---@return any value
function helpers.tosymbol(name)
  local value = assert(load("return " .. name, "=tosymbol"))()
  return value or errors.raise("tosymbol: %s does not exist", name)
end

return helpers
