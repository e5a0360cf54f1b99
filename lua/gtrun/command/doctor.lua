-- `gtrun doctor`: what a bug report needs to say about this machine's GPUs and libraries.

local core = require("gtrun.core")
local torch = require("torch")

local ipairs, pcall, require, tonumber, tostring = ipairs, pcall, require, tonumber, tostring
local concat, format = table.concat, string.format

local cuda = core.cuda

local USAGE = "usage: gtrun [--device host:N] doctor [--json] [--test N]"

local LIBRARIES = { "driver", "runtime", "nvrtc", "cublasLt", "cudnn" }
local VARIABLES = {
  "CUDA_VISIBLE_DEVICES",
  "CUDA_DEVICE_ORDER",
  "CUDA_LAUNCH_BLOCKING",
  "CUDA_MPS_PIPE_DIRECTORY",
  "NVIDIA_VISIBLE_DEVICES",
  "NVIDIA_TF32_OVERRIDE",
  "LD_LIBRARY_PATH",
  "LD_PRELOAD",
  "XDG_CACHE_HOME",
  "OMP_NUM_THREADS",
  "GTRUN_SPLIT_GPU",
}

local doctor = {}

---@class gt.doctor.Report
---@field ok boolean a device is usable and has passed the self-test
---@field gtrun table
---@field libraries table<string, any> see core.cuda.libraries; or only `problem`
---@field environment table<string, string> the variables that are set
---@field devices table[]
---@field hostBacked boolean
---@field problem? string why no device can be used
---@field selfTest? { device: integer, checks: gt.doctor.Check[] }

---@param words string[]
---@return { json: boolean?, test: integer?, help: boolean? }? options
---@return string? misuse
local function parse(words)
  local options, at = {}, 1
  while words[at] do
    local word = words[at]
    if word == "--json" then
      options.json = true
    elseif word == "--help" or word == "-h" then
      options.help = true
    elseif word == "--test" then
      at = at + 1
      options.test = tonumber(words[at] or "") and math.tointeger(tonumber(words[at]))
      if not options.test then
        return nil, format("--test takes a device number, got '%s'", words[at] or "")
      end
    else
      return nil, format("doctor has no option '%s'", word)
    end
    at = at + 1
  end
  return options
end

---@param index integer
---@return table
local function describeDevice(index)
  local described, properties = pcall(cuda.properties, index)
  if not described then
    return { index = index, usable = false, problem = tostring(properties) }
  end
  return {
    index = index,
    name = properties.name,
    capability = format("%d.%d", properties.major, properties.minor),
    memoryMiB = properties.totalGlobalMem >> 20,
    uuid = properties.uuid,
    pciAddress = properties.pciAddress,
    computeMode = properties.computeMode,
    usable = not properties.problem,
    problem = properties.problem,
  }
end

---@param chosen? integer the device to test; by default the first usable one
---@return gt.doctor.Report
local function examine(chosen)
  local loaded, libraries = pcall(cuda.libraries)
  local found, count, hostBacked = pcall(cuda.count)
  local report = {
    ok = false,
    gtrun = {
      version = core.version,
      lua = _VERSION,
      cores = torch.getnumcores(),
      threads = torch.getnumthreads(),
    },
    libraries = loaded and libraries or { problem = tostring(libraries) },
    environment = require("gtrun.base.json").object({}),
    devices = {},
    hostBacked = hostBacked or false,
    problem = not found and tostring(count) or nil,
  }
  for _, name in ipairs(VARIABLES) do
    report.environment[name] = os.getenv(name)
  end
  for index = 1, found and count or 0 do
    report.devices[index] = describeDevice(index)
    chosen = chosen or report.devices[index].usable and index or nil
  end
  if found then
    local checks, passed = require("gtrun.command.doctor.selfTest")(chosen or 1)
    report.selfTest, report.ok = { device = chosen or 1, checks = checks }, passed
  end
  return report
end

---@alias gt.doctor.Say fun(format: string, ...: any) adds a line

---@param libraries table<string, any>
---@param say gt.doctor.Say
local function tellLibraries(libraries, say)
  say("\nLibraries")
  if libraries.problem then
    return say("  %s", libraries.problem)
  end
  for _, name in ipairs(LIBRARIES) do
    say("  %-9s %-10s %s", name, libraries[name] or "not found", libraries[name .. "File"] or "")
  end
  say("  compute capability %s to %s", libraries.minCapability, libraries.maxCapability)
  say("  kernel cache: %s", libraries.cacheFolder or "none")
end

---@param report gt.doctor.Report
---@param say gt.doctor.Say
local function tellDevices(report, say)
  say(report.hostBacked and "\nDevices (in host memory, as --device asked)" or "\nDevices")
  if report.problem then
    say("  %s", report.problem)
  end
  for _, device in ipairs(report.devices) do
    say("  %d: %s: %s", device.index, device.name or "unknown", device.problem or "usable")
    if device.name and not report.hostBacked then
      local facts = "     capability %s, %d MiB, compute mode %s, PCI %s, %s"
      say(
        facts,
        device.capability,
        device.memoryMiB,
        device.computeMode,
        device.pciAddress,
        device.uuid
      )
    end
  end
end

---@param report gt.doctor.Report
---@return string
local function asText(report)
  local lines, about = {}, report.gtrun
  local function say(...)
    lines[#lines + 1] = format(...):gsub(" +$", "")
  end
  say("gtrun %s (%s), %d threads on %d cores", about.version, about.lua, about.threads, about.cores)
  tellLibraries(report.libraries, say)
  say("\nEnvironment")
  for position, name in ipairs(VARIABLES) do
    if report.environment[name] then
      say('  %s="%s"', name, report.environment[name])
    elseif position == 1 then
      say("  %s is not set", name)
    end
  end
  tellDevices(report, say)
  if report.selfTest then
    say("\nSelf-test on device %d", report.selfTest.device)
    for _, check in ipairs(report.selfTest.checks) do
      say(
        "  %-6s %-12s %s",
        check.type,
        check.name,
        check.ok and "ok" or "FAILED: " .. check.problem
      )
    end
  end
  local failure = report.selfTest and "The self-test failed." or "Only the CPU can be used."
  say("\n%s", report.ok and "All is well." or failure)
  return concat(lines, "\n")
end

---@param words string[] the arguments after "doctor"
---@return integer status 0 if a device passed the self-test, 1 if none did, 2 for a wrong argument
function doctor.main(words)
  local options, misuse = parse(words)
  if not options then
    io.stderr:write("gtrun: ", misuse, "\n", USAGE, "\n")
    return 2
  elseif options.help then
    io.write(USAGE, "\n")
    return 0
  end
  local report = examine(options.test)
  io.write(
    options.json and require("gtrun.base.json").encode(report, { indent = "  " }) or asText(report),
    "\n"
  )
  return report.ok and 0 or 1
end

return doctor
