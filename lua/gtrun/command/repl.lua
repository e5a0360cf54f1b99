-- The interactive prompt: reads statements or expressions, runs them and prints their values.

local core = require("gtrun.core")
local paths = require("paths")

local load, next, pcall, rawget, tostring = load, next, pcall, rawget, tostring
local type, xpcall = type, xpcall
local find, gmatch, gsub, match = string.find, string.gmatch, string.gsub, string.match
local sub, pack, sort, unpack = string.sub, table.pack, table.sort, table.unpack
local metatableOf, traceback = debug.getmetatable, debug.traceback
local globals = _G

local HISTORY_LINES, MAX_ANCESTORS = 1000, 32

---@class gt.Readline
---@field read fun(prompt: string, complete: fun(word: string): string[]): string?
---@field remember fun(line: string)

---Adds the names that can be read from a value: its own keys, then its class's and its parents'.
---@param value any
---@param names table<string, boolean>
local function addFields(value, names)
  for _ = 1, MAX_ANCESTORS do
    for key in next, type(value) == "table" and value or {} do
      names[key] = type(key) == "string" and find(key, "^[%a_][%w_]*$") ~= nil or nil
    end
    local meta = metatableOf(value)
    if not meta then
      return
    end
    local index = rawget(meta, "__index")
    -- A tensor finds its methods through a function, but they are kept in its metatable.
    value = type(index) == "table" and index or rawget(meta, "__typename") and meta
  end
end

---@param owner any
---@param key string
---@return any
local function field(owner, key)
  return owner[key]
end

---@param word string such as "torch.Flo" or "model:for"
---@return string[] completions whole words, sorted
local function complete(word)
  local head, start = match(word, "^(.-)([%w_]*)$")
  ---@type any
  local owner = globals
  for key in gmatch(head, "[^.:]+") do
    local ok, value = pcall(field, owner, key)
    owner = ok and value or nil
  end
  local names, completions = {}, {}
  addFields(owner, names)
  for name in next, names do
    if sub(name, 1, #start) == start and (start ~= "" or not find(name, "^_")) then
      completions[#completions + 1] = head .. name
    end
  end
  sort(completions)
  return completions
end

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
    local line = readline.read(prompt, complete)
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
    chunk, asExpression = load("return " .. text, "=stdin", "t")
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
  local report = traceback(tostring(problem), 2)
  return match(report, "^(.*)\n\t%[C%]: in function 'xpcall'\n\t[^\n]*repl%.lua") or report
end

---@param chunk function
local function evaluate(chunk)
  local results = pack(xpcall(chunk, describe))
  if results[1] and results.n > 1 then
    results = pack(xpcall(print, describe, unpack(results, 2, results.n)))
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
  while true do
    forgetInterrupt() -- so that the next Ctrl-C is a first one again
    local line = read(pending and "  > " or "gt> ")
    if not line then
      break
    end
    local text = pending and pending .. "\n" .. line or gsub(line, "^%s*=", "return ")
    local chunk, unfinished
    chunk, problem, unfinished = compile(text)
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
