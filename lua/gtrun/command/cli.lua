-- The gtrun command: reads its options and runs what they ask for.

local advised = require("gtrun.command.advice")
local core = require("gtrun.core")
local ending = require("gtrun.base.ending")
local source = require("gtrun.launcher.source")

local assert, require, tonumber, xpcall = assert, require, tonumber, xpcall
local unpack = table.unpack

local USAGE = [=[
usage: gtrun [options] [script.lua [arguments]]
       gtrun help [NAME]                  show the reference for a name, such as nn.Linear
       gtrun editor [FOLDER]              set a project up for completion in an editor
       gtrun doctor [--json] [--test N]   report on this machine's GPUs and libraries
       gtrun build FILE.c ...             compile a C module that require then finds
       gtrun install ROCK ...             install Torch7 packages, by folder, git URL or name
       gtrun env                          print the settings for lua5.4, luarocks and make

  -e CODE          run CODE
  -l NAME          require NAME
  -i               go on at a prompt after the script
  --seed N         seed every random generator
  --device gpu     keep Cuda tensors on GPUs (the default)
  --device host:N  keep them on N devices in host memory; "host" is one
  --load-functions let torch.load load the functions in files, which can run any code
  --profile        print where the time went, and write gtrun-trace.json
  --profile=FILE   the same, with the trace in FILE
  --no-queue, --no-fusion, --no-replay, --no-layout
                   turn off one of the things that make Cuda tensors fast
  --version, --help
]=]

---@type table<string, string> the modules whose `main` takes the words after the command
local COMMANDS = {
  build = "gtrun.command.build",
  doctor = "gtrun.command.doctor",
  editor = "gtrun.command.editor",
  env = "gtrun.command.env",
  help = "gtrun.command.help",
  install = "gtrun.command.install",
}

---@class gt.cli.Plan
---@field steps function[] to run before the script
---@field script? integer the script's place among the words
---@field interactive? boolean
---@field trace? string
---@field finished? boolean an option has done all there is to do

---@param message string
---@param ... any
local function misuse(message, ...)
  error({ misuse = message:format(...) })
end

---@param text string
local function chooseDevice(text)
  local count = text == "host" and 1 or tonumber(text:match("^host:(%d+)$"))
  if count and count >= 1 and count <= 64 then
    core.cuda.use_host(count)
  elseif text ~= "gpu" then
    misuse("--device takes gpu, host or host:N with N from 1 to 64, got '%s'", text)
  end
end

---@type table<string, fun(plan: gt.cli.Plan, value: string)> options that take a value
local VALUED = {
  ["-e"] = function(plan, code)
    plan.finished = plan.finished or false
    plan.steps[#plan.steps + 1] = function()
      assert(require("gtrun.luajit.joins").load(code, "=(command line)"))()
    end
  end,
  ["-l"] = function(plan, name)
    plan.steps[#plan.steps + 1] = function()
      local module = require(name)
      _G[name] = _G[name] or module
    end
  end,
  ["--seed"] = function(_, text)
    local seed = tonumber(text) and math.tointeger(tonumber(text))
    if not seed then
      return misuse("--seed takes a whole number, got '%s'", text)
    end
    require("gtrun.base.seed")(seed)
  end,
  ["--device"] = function(_, text)
    chooseDevice(text)
  end,
}

---@param plan gt.cli.Plan
---@param word string an option that takes no separate value
local function applyFlag(plan, word)
  local switch = word:match("^%-%-no%-(%l+)$")
  if word == "--help" or word == "-h" then
    io.write(USAGE)
    plan.finished = true
  elseif word == "--version" or word == "-v" then
    io.write("gtrun ", core.version, " (", _VERSION, ")\n")
    plan.finished = true
  elseif word == "-i" then
    plan.interactive = true
  elseif word == "--load-functions" then
    require("torch.serial.sessions").loadFunctions = true
  elseif word == "--profile" or word:find("^%-%-profile=.") then
    plan.trace = word:match("=(.*)") or "gtrun-trace.json"
  elseif switch == "queue" or switch == "fusion" or switch == "replay" or switch == "layout" then
    core.setting(switch, false)
  elseif word:find("^%-[el].") then
    VALUED[word:sub(1, 2)](plan, word:sub(3))
  else
    misuse("there is no option '%s'", word)
  end
end

---@param words string[]
---@return gt.cli.Plan
local function parse(words)
  local plan, at = { steps = {} }, 1
  while words[at] and words[at]:find("^%-.") do
    local word = words[at]
    local name, value = word:match("^(%-%-%l+)=(.*)$")
    at = at + 1
    if word == "--" then
      break
    elseif VALUED[word] then
      VALUED[word](plan, words[at] or misuse("%s needs a value", word))
      at = at + 1
    elseif VALUED[name] then
      VALUED[name](plan, value)
    else
      applyFlag(plan, word)
    end
  end
  plan.script = words[at] and at
  return plan
end

---@param problem any
---@return integer status
local function report(problem)
  io.stdout:flush()
  if type(problem) == "table" and problem.misuse then
    io.stderr:write("gtrun: ", problem.misuse, "\nTry 'gtrun --help'.\n")
    return 2
  end
  local plain = type(problem) == "table" and rawget(problem, "plain")
  local text = plain or debug.traceback(advised(problem), 2)
  -- The frames from here down are the launcher's own.
  io.stderr:write("gtrun: ", (text:gsub("\n\t[^\n]*/gtrun/command/cli%.lua:.*", "")), "\n")
  return 1
end

---Makes os.exit an end like any other. No pcall of the script's may keep it from leaving.
local function endThroughExit()
  local exit = os.exit
  rawset(os, "exit", function(status, ...)
    local ok = xpcall(ending.run, report, status == nil or status == true or status == 0)
    ending.run(false)
    if ok then
      return exit(status, ...)
    end
    return exit(1, ...)
  end)
end

---@param words string[]
---@return integer status
local function run(words)
  local plan = parse(words)
  if plan.finished then
    return 0
  end
  local first = plan.script or 0
  _G.arg = table.move(words, 0, #words, -first, {})
  require("gtrun.launcher")()
  if plan.script and COMMANDS[words[first]] then
    return require(COMMANDS[words[first]]).main(_G.arg)
  end
  endThroughExit()
  -- Closing it prints the report, also after an error and when the script calls os.exit.
  local _ <close> = plan.trace and require("gt.profile").ofScript(plan.trace) or nil
  for _, step in ipairs(plan.steps) do
    step()
  end
  local idle = not plan.script and plan.finished == nil and not plan.interactive
  if plan.script or idle and not core.isatty(0) then
    local script, problem =
      source.loadfile(plan.script and words[first] ~= "-" and words[first] or nil)
    if not script then
      error({ plain = problem })
    end
    script(unpack(words, first + 1, plan.script and #words or 0))
  end
  if plan.interactive or idle and core.isatty(0) then
    require("gtrun.command.repl")(require("gtrun.readline") or nil)
  end
  ending.run(true)
  core.cuda.wait_all() -- a fault that a kernel found must not go unreported
  return 0
end

---@param words string[] the command line, with the program at 0
---@return integer status for the process
return function(words)
  local _, status = xpcall(run, report, words)
  ending.run(false)
  return math.tointeger(status) or 1
end
