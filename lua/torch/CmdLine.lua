-- Parses a script's command line, and prints its help.

local written = require("gtrun.base.written")

local exit = require("gtrun.base.exit")
local torch = require("torch")

local error, ipairs, pairs, select, tonumber, type = error, ipairs, pairs, select, tonumber, type
local concat, sort, format, gsub = table.concat, table.sort, string.format, string.gsub
local find, rep, max, tointeger = string.find, string.rep, math.max, math.tointeger

---@class torch.CmdLine.Entry
---@field key string as typed, such as "-rate"
---@field type string "number", "string" or "boolean"
---@field help string
---@field default any nil for a positional argument

---@class torch.CmdLine
---@field options table<string, torch.CmdLine.Entry> by name
---@field arguments torch.CmdLine.Entry[]
---@field helplines (string|torch.CmdLine.Entry)[]
---@field argseparator string
---@field keyseparator string
---@field silentio? boolean
---@field stamp? fun(): string
local CmdLine = torch.class("torch.CmdLine")

local HELP = { ["-h"] = true, ["-help"] = true, ["--help"] = true }
local INFINITIES = { inf = math.huge, ["-inf"] = -math.huge }
local BOOLEANS = { ["true"] = true, ["false"] = false }

---Whole numbers become integers, so that they join file names without a ".0".
---@param value any
---@return any
local function narrowed(value)
  return type(value) == "number" and tointeger(value) or value
end

---@param value any
---@return string
local function textOf(value)
  value = narrowed(value)
  return math.type(value) == "float" and value == value and written.format("%.14g", value)
    or tostring(value)
end

---@param name any
---@param help? string
---@param kind string
---@return torch.CmdLine.Entry
local function newEntry(name, help, kind)
  if type(name) ~= "string" then
    error("CmdLine: expected a name such as '-rate', got " .. type(name), 3)
  end
  return { key = name, help = help or "", type = kind }
end

---@param entry torch.CmdLine.Entry
---@return string field of the result, such as "rate"
local function fieldOf(entry)
  return (gsub(entry.key, "^%-+", ""))
end

---@param argseparator? string between the parts of `string`, "," by default
---@param keyseparator? string between a name and its value there, "=" by default
function CmdLine:__init(argseparator, keyseparator)
  self.argseparator, self.keyseparator = argseparator or ",", keyseparator or "="
  self.options, self.arguments, self.helplines = {}, {}, {}
end

---Declares an option. Its default sets its type; a boolean option takes no value and flips.
---@param name string
---@param default number|string|boolean
---@param help? string its line in the help
---@param kind? string a type that the default must have
function CmdLine:option(name, default, help, kind)
  local entry = newEntry(name, help, type(default))
  if default == nil or (kind and kind ~= entry.type) then
    error(format("CmdLine: %s needs a default %s, got %s", name, kind or "value", entry.type), 2)
  end
  ---The defaults of all options, by name.
  entry.default = narrowed(default)
  self.options[name] = entry
  self.helplines[#self.helplines + 1] = entry
end

---Declares a required positional argument.
---@param name string
---@param help? string its line in the help
---@param kind? "string"|"number"|"boolean" "string" by default
function CmdLine:argument(name, help, kind)
  local entry = newEntry(name, help, kind or "string")
  self.arguments[#self.arguments + 1] = entry
  self.helplines[#self.helplines + 1] = entry
end

---Adds a line to the help.
---@param line? string empty by default
function CmdLine:text(line)
  self.helplines[#self.helplines + 1] = line ~= nil and tostring(line) or ""
end

---@return table<string, any> defaults of all options
function CmdLine:default()
  local values = {}
  for _, option in pairs(self.options) do
    values[fieldOf(option)] = option.default
  end
  return values
end

---@param entry torch.CmdLine.Entry
---@return string
local function labelOf(entry)
  return entry.default == nil and "<" .. fieldOf(entry) .. ">" or entry.key
end

---Prints the help.
---@param args? string[] only its entry 0, the script's name, is used
function CmdLine:help(args)
  local usage = { "Usage:", args and args[0] }
  usage[#usage + 1] = "[options]"
  for _, argument in ipairs(self.arguments) do
    usage[#usage + 1] = labelOf(argument)
  end
  local lines, width = { concat(usage, " ") }, 0
  for _, entry in ipairs(self.helplines) do
    width = max(width, type(entry) == "table" and #labelOf(entry) or 0)
  end
  for _, entry in ipairs(self.helplines) do
    if type(entry) == "table" then
      local label = labelOf(entry)
      local default = entry.default ~= nil and " [" .. textOf(entry.default) .. "]" or ""
      lines[#lines + 1] =
        format("  %s%s %s%s", label, rep(" ", width - #label), entry.help, default)
    else
      lines[#lines + 1] = entry --[[@as string]]
    end
  end
  io.write(concat(lines, "\n"), "\n")
end

---Prints the help and a message, and ends the process with status 1.
---@param message string
function CmdLine:error(message)
  self:help(rawget(_G, "arg"))
  io.flush()
  io.stderr:write("\n", message, "\n")
  exit(1, message)
end

---@param self torch.CmdLine
---@param entry torch.CmdLine.Entry
---@param text? string
---@return any
local function convert(self, entry, text)
  local value
  if entry.type == "number" then
    value = narrowed(tonumber(text) or INFINITIES[text])
  elseif entry.type == "boolean" then
    value = BOOLEANS[text]
  else
    value = text
  end
  if value == nil then
    local got = text and "'" .. tostring(text) .. "'" or "nothing"
    self:error(format("%s expects a %s, got %s", labelOf(entry), entry.type, got))
  end
  return value
end

---Reads one option. Subclasses replace this method and the next, so they keep Torch7's names.
---@param values table<string, any>
---@param args string[]
---@param i integer where the option's name is
---@return integer used words
function CmdLine:__readOption__(values, args, i)
  local option = self.options[args[i]]
  if not option then
    self:error("unknown option " .. args[i])
  elseif option.type == "boolean" then
    values[fieldOf(option)] = not option.default
    return 1
  end
  values[fieldOf(option)] = convert(self, option, args[i + 1])
  return 2
end

---@param values table<string, any>
---@param args string[]
---@param i integer
---@param place integer among the positional arguments
---@return integer used words
function CmdLine:__readArgument__(values, args, i, place)
  local argument = self.arguments[place]
  if not argument then
    self:error(format("unexpected argument '%s'", args[i]))
  end
  values[fieldOf(argument)] = convert(self, argument, args[i])
  return 1
end

---Reads a command line. `-help`, or a mistake, prints the help and ends the process.
---@param args? string[] the script's arguments by default
---@return table<string, any> values by name, without the leading dashes
function CmdLine:parse(args)
  args = args or rawget(_G, "arg") or {}
  local values, given, i = self:default(), 0, 1
  while args[i] ~= nil do
    local word = args[i]
    if self.options[word] then
      i = i + self:__readOption__(values, args, i)
    elseif HELP[word] then
      self:help(args)
      exit(0, "the command line asks for help")
    elseif find(word, "^%-%-?%a") and not INFINITIES[word] then
      self:error("unknown option " .. word)
    else
      given = given + 1
      i = i + self:__readArgument__(values, args, i, given)
    end
  end
  if self.arguments[given + 1] then
    self:error("missing argument " .. labelOf(self.arguments[given + 1]))
  end
  return values
end

---A name for a run: the prefix, the positional arguments and the options that were changed.
---@param prefix string
---@param values table<string, any>
---@param ignore? table<string, boolean> true leaves a key out; false keeps it even at its default
---@return string name such as "run,rate=0.1,verbose=t"
function CmdLine:string(prefix, values, ignore)
  ignore = ignore or {}
  local parts = { prefix ~= "" and prefix or nil }
  for _, entries in ipairs({ self.arguments, self.options }) do
    local group = {}
    for _, entry in pairs(entries) do
      local value, ignored = values[fieldOf(entry)], ignore[fieldOf(entry)]
      if value ~= nil and not ignored and (value ~= entry.default or ignored == false) then
        local text = value == true and "t" or value == false and "f" or textOf(value)
        group[#group + 1] = fieldOf(entry) .. self.keyseparator .. text
      end
    end
    sort(group)
    parts[#parts + 1] = group[1] and concat(group, self.argseparator)
  end
  return concat(parts, self.argseparator)
end

---Keeps `print` off the screen once `log` has been called.
function CmdLine:silent()
  self.silentio = true
end

---Starts each line of the log file with the time.
---@param name? string shown in brackets after the time
---@param dateFormat? string for os.date, "%F %T" by default
function CmdLine:addTime(name, dateFormat)
  function self.stamp()
    return os.date(dateFormat or "%F %T") .. (name and "[" .. name .. "]" or "") .. ": "
  end
end

---Replaces the global `print` with one that also writes to a file, and logs the settings.
---@param target string|file* a file name, or an open file
---@param values? table<string, any> settings to write first, as `parse` gives them
function CmdLine:log(target, values)
  ---@type any, string?
  local file, problem = target, nil
  if type(target) == "string" then
    file, problem = io.open(target, "w")
  end
  if io.type(file) ~= "file" then
    error("CmdLine: cannot write the log: " .. (problem or "expected a name or an open file"), 2)
  end
  local screen = print
  local function logged(...)
    local texts = {}
    for i = 1, select("#", ...) do
      local value = select(i, ...)
      texts[i] = type(value) == "table" and require("gtrun.base.pretty").text(value)
        or textOf(value)
    end
    if not self.silentio then
      screen(...)
    end
    file:write(self.stamp and self.stamp() or "", concat(texts, "\t"), "\n")
    file:flush()
  end
  _G.print = logged
  logged("[program started on " .. os.date() .. "]")
  logged("[command line arguments]")
  for key, value in require("pl.tablex").sort(values or {}) do
    logged(key, value)
  end
  logged("[----------------------]")
end

return torch.CmdLine
