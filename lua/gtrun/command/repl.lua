-- The interactive prompt: reads statements or expressions, runs them and prints their values.

local advised = require("gtrun.command.advice")
local completion = require("gtrun.command.completion")
local core = require("gtrun.core")
local lazy = require("gtrun.base.lazy")
local paths = require("paths")
local torch = require("torch")

local load, pcall, rawget, tostring, type, xpcall = load, pcall, rawget, tostring, type, xpcall
local find, gsub, match = string.find, string.gsub, string.match
local pack, traceback, unpack = table.pack, debug.traceback, table.unpack

local HISTORY_LINES = 1000

local BANNER = [[
gtrun %s (%s). torch, nn, optim, image, gnuplot and gt load as you name them.
Type ? for help, or ?nn.Linear about one name. Tab completes; exit or Ctrl-D leaves.
]]
local PACKAGES = { nn = "nn", optim = "optim", image = "image", gnuplot = "gnuplot", gt = "gt" }

---@class gt.Readline
---@field read fun(prompt: string, complete: fun(word: string): string[]): string?
---@field remember fun(line: string)

---Loads the history of earlier sessions. A file that cannot be read or written only loses it.
---@param readline gt.Readline
---@return file*? file to which new lines are added
local function openHistory(readline)
  local state = os.getenv("XDG_STATE_HOME") or paths.home and paths.home .. "/.local/state"
  if not (state and paths.mkdir(state .. "/gtrun")) then
    return nil
  end
  local name, lines = state .. "/gtrun/history", {}
  pcall(function()
    for line in io.lines(name) do
      lines[#lines + 1] = line
    end
  end)
  local trim = #lines > 2 * HISTORY_LINES
  local file = io.open(name, trim and "w" or "a")
  for i = math.max(1, #lines - HISTORY_LINES + 1), #lines do
    readline.remember(lines[i])
    if file and trim then
      file:write(lines[i], "\n")
    end
  end
  return file
end

---@param readline? gt.Readline
---@return fun(prompt: string): string? read gives nil at the end of input
local function lineReader(readline)
  local terminal = core.isatty(0)
  if not (terminal and readline) then
    return function(prompt)
      io.stdout:write(terminal and prompt or ""):flush()
      return io.stdin:read("l")
    end
  end
  local history, previous = openHistory(readline), nil
  return function(prompt)
    io.stdout:flush()
    local line = readline.read(prompt, completion.complete)
    if line and line ~= previous and find(line, "%S") then
      previous = line
      readline.remember(line)
      if history then
        history:write(line, "\n")
        history:flush()
      end
    end
    return line
  end
end

---Compiles text as an expression if it is one, else as statements. A final ";" hides the value.
---@param text string
---@return function? chunk
---@return string? problem
---@return boolean? unfinished more lines could still make it valid
local function compile(text)
  local chunk, asExpression
  if not find(text, ";%s*$") then
    -- The variable prevents a tail call, which would hide this line from an error's message.
    chunk, asExpression = load("local _gtrun <close> = nil; return " .. text, "=stdin", "t")
  end
  if chunk then
    return chunk
  end
  local statements, problem = load(text, "=stdin", "t")
  local unfinished = find(problem or "", "<eof>$") or find(asExpression or "", "<eof>$")
  return statements, problem, unfinished ~= nil
end

---@param problem any
---@return string report with the frames of the user's code, not those of the prompt
local function describe(problem)
  local report = traceback(advised(problem), 2)
  return match(report, "^(.*)\n\t%[C%]: in function 'xpcall'\n\t[^\n]*repl%.lua") or report
end

---Packages load their fields on demand and classes keep theirs out of sight, so both would print as `{}`.
---@param value any
---@return string? label if it is one of them
local function labelOf(value)
  local class = type(value) == "table" and getmetatable(value)
  local name = type(class) == "table" and rawget(class, "__typename")
  if name and rawequal(completion.valueAt(name), value) then
    return ("class %s (?%s describes it)"):format(name, name)
  end
  for _, known in ipairs(class and require("gtrun.manual.contents").packages or {}) do
    if rawequal(package.loaded[known], value) then
      return ("package %s (?%s lists what it has)"):format(known, known)
    end
  end
end

---Prints values as `print` does, but only the corners of a large tensor.
---@param ... any
local function show(...)
  local values = pack(...)
  for i = 1, values.n do
    local value = values[i]
    if torch.isTensor(value) or torch.isStorage(value) then
      values[i] = require("torch.format").abridged(value)
    else
      values[i] = labelOf(value) or value
    end
  end
  print(unpack(values, 1, values.n))
end

---`?subject`: a name in the reference, a variable, a variable's method, or words to search for.
---@param subject string
local function explain(subject)
  local help = require("gtrun.manual.help")
  local path, key = match(subject, "^([%w_.]+)[.:]([%w_]+)$")
  local root = match(subject, "^[%w_]*")
  -- A script's own class may stand in a bundled package.
  local isOwn = not (help.isPackage(root) and help.text(subject))
  if isOwn and rawget(_G, root) ~= nil and not find(subject, "%s") then
    local class = path and help.nameOf(completion.valueAt(path))
    local method = class and class .. "." .. key
    local value = completion.valueAt(subject)
    local known = type(value) ~= "string" and help.nameOf(value)
    subject = type(value) == "function" and method and help.text(method) and method
      or known and value
      or subject
  end
  help.show(subject)
end

---@param line string
---@return function? chunk nil unless the line is `?subject` or `help`, which are not Lua
local function question(line)
  local subject = match(line, "^%s*%?%s*(.-)%s*$") or match(line, "^%s*help%s*$") and ""
  return subject and function()
    explain(subject)
  end
end

---@param line string
---@return boolean
local function asksToLeave(line)
  local word = match(line, "^%s*(%a+)%(?%)?%s*$")
  return (word == "exit" or word == "quit") and rawget(_G, word) == nil
end

---@param chunk function
local function evaluate(chunk)
  local results = pack(xpcall(chunk, describe))
  if results[1] and results.n > 1 then
    results = pack(xpcall(show, describe, unpack(results, 2, results.n)))
  end
  if not results[1] then
    io.stdout:flush()
    io.stderr:write(tostring(results[2]), "\n")
  end
end

local forgetInterrupt = package.loaded["gtrun.interrupt"] or function() end

---Runs the prompt until the input ends.
---@param readline? gt.Readline line editing; without it lines are read as they are
return function(readline)
  local read, pending, problem = lineReader(readline), nil, nil
  lazy.globals(PACKAGES)
  io.stdout:write(core.isatty(0) and BANNER:format(core.version, _VERSION) or "")
  while true do
    forgetInterrupt() -- so that the next Ctrl-C is a first one again
    local line = read(pending and "  > " or "gt> ")
    if not line or not pending and asksToLeave(line) then
      break
    end
    local text = pending and pending .. "\n" .. line or gsub(line, "^%s*=", "return ")
    local chunk, unfinished = not pending and question(line), nil
    if not chunk then
      chunk, problem, unfinished = compile(text)
    end
    pending = not chunk and unfinished and text or nil
    if chunk then
      evaluate(chunk)
    elseif not pending then
      io.stderr:write(problem, "\n")
    end
  end
  io.stdout:write(core.isatty(0) and "\n" or "")
  if pending then
    io.stderr:write(problem, "\n")
  end
end
