-- Runs steps.lua and pytorch_steps.py one after the other, and prints the comparison in Markdown.
-- PyTorch's compiled runs take minutes, so either side can be kept in a file:
--
--   gtrun bench/compare.lua --only pytorch --save peer.jsonl
--   gtrun bench/compare.lua --only gtrun --load peer.jsonl unet gpt2

local json = require("gtrun.base.json")
local lapp = require("pl.lapp")
local report = require("./report")
local tablex = require("pl.tablex")
local utils = require("pl.utils")
local workloads = require("./workloads")

local opt = lapp([[
Times training steps in gtrun and in PyTorch.
  --only (default '')         gtrun or pytorch, to run one side; none, to show what is loaded
  --modes (default '')        the runs of each workload, with commas between. gtrun's are cold (an
                              empty cache), gtrun and shared (gt.shareBuffers); PyTorch's are eager,
                              nchw, graph and compile. By default all but nchw
  --load (optional string)    a file of JSON lines, which stand in for the runs that are not made
  --save (optional string)    a file to which each run's JSON line is added
  --python (default python3)  a Python that has torch, and torchvision for the large nets
  --cpu                       run both on the CPU; the default modes are then gtrun and nchw
  --batch (optional number)   instead of each workload's own
  --brief                     time only the second step, to see that it works
  <workloads...> (optional string)  by default all of them
]])

local HERE = paths.dirname(arg[0])
-- In the order of running: a cold run fills the cache for the two after it.
local MODES = { "cold", "gtrun", "shared", "eager", "nchw", "graph", "compile" }
local OURS = { cold = true, gtrun = true, shared = true }

---@param names string[]
---@param known string[]
---@return string[] names
local function checked(names, known)
  for _, name in ipairs(names) do
    local message = ("expected one of %s, got '%s'"):format(table.concat(known, ", "), name)
    lapp.assert(tablex.find(known, name), message)
  end
  return names
end

---@return string[] modes those that the options ask to run
local function chooseModes()
  local usual = opt.cpu and "gtrun,nchw" or "cold,gtrun,shared,eager,graph,compile"
  local asked = checked(utils.split(opt.modes ~= "" and opt.modes or usual, ","), MODES)
  local side = checked({ opt.only ~= "" and opt.only or nil }, { "gtrun", "pytorch", "none" })[1]
  return tablex.filter(MODES, function(mode)
    return tablex.find(asked, mode) and (not side or side == (OURS[mode] and "gtrun" or "pytorch"))
  end)
end

---@param name string a file; of two lines for one run, the later counts
---@param results bench.Results
local function load(name, results)
  local text, problem = utils.readfile(name)
  lapp.assert(text, problem)
  for number, line in ipairs(require("pl.stringx").splitlines(text)) do
    if line:find("%S") then
      local result = json.decode(line)
      local isRun = type(result) == "table"
        and tablex.find(MODES, result.mode)
        and type(result.step_ms) == "number"
      lapp.assert(isRun, ("%s:%d: expected a line that --save wrote"):format(name, number))
      if results[result.workload] then
        results[result.workload][result.mode] = result
      end
    end
  end
end

---@param workload string
---@param mode string
---@return string[] words
local function commandFor(workload, mode)
  local words = { opt.python, HERE .. "/pytorch_steps.py", workload, mode }
  if OURS[mode] then
    words = { HERE .. "/steps.lua", workload, mode == "shared" and "--share" or nil }
    for i = -1, -math.huge, -1 do -- this gtrun, with the options that it was given
      if not arg[i] then
        break
      end
      table.insert(words, 1, arg[i])
    end
  end
  words[#words + 1] = opt.cpu and "--cpu" or nil
  words[#words + 1] = opt.brief and "--brief" or nil
  return opt.batch and tablex.insertvalues(words, { "--batch", tostring(opt.batch) }) or words
end

---A program's own messages pass through, as does its JSON line.
---@param workload string
---@param mode string
---@param cache? string a folder for gtrun's cache, instead of the user's
---@return bench.Result? result nil if it failed
local function measure(workload, mode, cache)
  local command = utils.quote_arg(commandFor(workload, mode))
  if cache and OURS[mode] then
    command = ("XDG_CACHE_HOME=%s %s"):format(utils.quote_arg(cache), command)
  end
  local pipe = assert(io.popen(command))
  local printed = pipe:read("a"):match("({[^\n]*})%s*$")
  local result = pipe:close() and printed and json.decode(printed)
  if not result then
    io.stderr:write("failed: ", command, "\n")
    return nil
  end
  result.mode = mode
  local line = report.line(result)
  io.stderr:write(line, "\n")
  if opt.save then
    local file <close> = assert(io.open(opt.save, "a"))
    assert(file:write(line, "\n"))
  end
  return result
end

local chosen = checked(opt.workloads[1] and opt.workloads or workloads.names, workloads.names)
local modes, results, failures = chooseModes(), {}, 0
for _, workload in ipairs(chosen) do
  results[workload] = {}
end
if opt.load then
  load(opt.load, results)
end
for _, workload in ipairs(chosen) do
  local cache = modes[1] == "cold" and paths.tmpname() or nil
  if cache then
    os.remove(cache)
    assert(paths.mkdir(cache))
  end
  for _, mode in ipairs(modes) do
    results[workload][mode] = measure(workload, mode, cache)
    failures = failures + (results[workload][mode] and 0 or 1)
  end
  if cache then
    paths.rmall(cache, "yes")
  end
end
report.print(chosen, results)
os.exit(failures == 0, true)
