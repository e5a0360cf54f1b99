-- xlua.OptionParser: command lines with short and long options, in the style of Python's optparse.

local exit = require("gtrun.base.exit")

local error, ipairs, setmetatable, tostring = error, ipairs, setmetatable, tostring
local concat, find, format, gsub = table.concat, string.find, string.format, string.gsub
local match = string.match

---@class xlua.Option
---@field [integer] string its spellings, such as "-f" and "--file"
---@field dest? string key in the result; the last spelling by default
---@field action? "store"|"store_true"|"store_false"
---@field default? any
---@field help? string
---@field req? boolean must be given

---@class xlua.OptionParser
---@field usage string
---@field list xlua.Option[]
---@field bySpelling table<string, xlua.Option>
---@field values table<string, any>
local OptionParser = {}
OptionParser.__index = OptionParser

---@param option xlua.Option
function OptionParser:option(option)
  if type(option) ~= "table" or not option[1] then
    error("OptionParser: expected a table such as { '-f', '--file', dest = 'file' }", 2)
  end
  option.dest = option.dest or gsub(option[#option], "^%-+", "")
  self.list[#self.list + 1] = option
  for _, spelling in ipairs(option) do
    self.bySpelling[spelling] = option
  end
end

---Prints the usage line and the options.
function OptionParser:help()
  local program = (rawget(_G, "arg") or {})[0] or "script"
  io.write("Usage: ", (gsub(self.usage, "%%prog", { ["%prog"] = program })), "\n\nOptions:\n")
  for _, option in ipairs(self.list) do
    local default = option.default ~= nil and " [" .. tostring(option.default) .. "]" or ""
    io.write(format("  %-24s %s%s\n", concat(option, ", "), option.help or "", default))
  end
end

---Prints a message and the help, and ends the process.
---@param message string
function OptionParser:fail(message)
  io.stderr:write(message, "\n")
  self:help()
  exit(1, message)
end

---@param args? string[] the script's arguments by default
---@return table<string, any> values those from the command line are strings or booleans
---@return string[] rest the arguments that are no options
function OptionParser:parse(args)
  args = args or rawget(_G, "arg") or {}
  local values, rest, i = {}, {}, 1
  while args[i] do
    local spelling, value = match(args[i], "^(%-%-[^=]+)=(.*)$")
    spelling = spelling or args[i]
    local option = self.bySpelling[spelling]
    if option and (option.action == "store_true" or option.action == "store_false") then
      values[option.dest] = option.action == "store_true"
    elseif option then
      i = value and i or i + 1
      values[option.dest] = value or args[i] or self:fail("option " .. spelling .. " needs a value")
    elseif spelling == "-h" or spelling == "--help" then
      self:help()
      exit(0, "the command line asks for help")
    elseif find(spelling, "^%-.") then
      self:fail("unknown option " .. spelling)
    else
      rest[#rest + 1] = spelling
    end
    i = i + 1
  end
  for _, option in ipairs(self.list) do
    if values[option.dest] == nil then
      values[option.dest] = option.default
    end
    if option.req and values[option.dest] == nil then
      self:fail("option " .. option[#option] .. " is required")
    end
  end
  self.values = values
  return values, rest
end

---Prints what `parse` found.
function OptionParser:summarize()
  for _, option in ipairs(self.list) do
    io.write(format("  %s = %s\n", option.dest, tostring(self.values[option.dest])))
  end
end

---@param usage? string "%prog" stands for the script's name
---@return xlua.OptionParser
return function(usage)
  local parser = { usage = usage or "%prog [options]", list = {}, bySpelling = {}, values = {} }
  return setmetatable(parser, OptionParser)
end
