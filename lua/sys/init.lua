-- Torch7's `sys` package: the wall clock, shell commands and a few names from `paths`.

local core = require("gtrun.core")
local paths = require("paths")
local stock = require("gtrun.base.stock")

local error, type, gsub, popen = error, type, string.gsub, io.popen

---@class sys
local sys = {
  COLORS = require("sys.colors"),
  OS = paths.is_mac() and "macos" or "linux",
  clock = core.now,
  sleep = core.sleep,
  basename = paths.basename,
  concat = paths.concat,
  dirname = paths.dirname,
  dirp = paths.dirp,
  filep = paths.filep,
  split = require("xlua.split"),
}

local started = core.now()

---Starts the stopwatch that `sys.toc` reads.
function sys.tic()
  started = core.now()
end

---@param verbose? boolean also prints the result
---@return number seconds since `sys.tic`
function sys.toc(verbose)
  local seconds = core.now() - started
  if verbose then
    print(seconds)
  end
  return seconds
end

---@param microseconds number
function sys.usleep(microseconds)
  core.sleep(microseconds / 1e6)
end

---Runs a shell command.
---@param command string
---@return string output standard output and error together, without white space at the end
function sys.execute(command)
  if type(command) ~= "string" then
    error("sys.execute: expected a command, got " .. type(command), 2)
  end
  local pipe <close>, problem = popen("exec 2>&1\n" .. command)
  if not pipe then
    error("sys.execute: " .. problem, 2)
  end
  return (gsub(pipe:read("a"), "%f[%s]%s+$", ""))
end

sys.fexecute = sys.execute

for name, command in pairs({ ls = "ls ", ll = "ls -l ", la = "ls -a ", lla = "ls -la " }) do
  ---@param arguments? string passed through the shell, so patterns expand
  ---@return string listing
  sys[name] = function(arguments)
    return sys.execute(command .. (arguments or ""))
  end
end

---@return string system "linux" or "macos"
function sys.uname()
  return sys.OS
end

---@return string? directory of the calling file; nil at the prompt
---@return string? name
function sys.fpath()
  local file = stock.callingFile(2)
  if not file then
    return nil
  end
  return paths.concat(paths.dirname(file)), paths.basename(file)
end

---@param value any
---@return boolean
function sys.isNaN(value)
  return value ~= value
end

rawset(_G, "sys", sys)
return sys
