-- Runs the specs, each file in a process of its own, and sums up.
--
--   build/gtrun spec/run.lua [files or folders]
--
-- Cuda tensors go to two contexts on the GPU where one is usable, or else to two host-backed devices.
-- GT_SPEC_DEVICE=host or gpu decides that instead. GT_SPEC_JOBS sets how many files run at once,
-- and GT_SPEC_WRAPPER is put in front of each command, for a tool such as compute-sanitizer.
-- Installed rocks are hidden, unless GT_SPEC_ROCKS names their tree.

local lfs = require("lfs")
local utils = require("pl.utils")

local root = arg[0]:match("^(.*)spec/run%.lua$")
local program = arg[-1]
for i = -2, -20, -1 do
  program = arg[i] or program
end

if arg[1] == "--one" then
  package.path = ("%s?.lua;%s?/init.lua;%s"):format(root, root, package.path)
  _G.GTRUN = program
  _G.arg = { [0] = "busted", "-o", root .. "spec/support/report.lua", table.unpack(arg, 2) }
  pcall(require, "nn")
  pcall(require, "optim")
  require("gt").setPrecision("float") -- the specs compare with exact results
  return require("busted.runner")({ standalone = false })
end

local function collect(name, files)
  if lfs.attributes(name, "mode") ~= "directory" then
    files[#files + 1] = name
    return files
  end
  for entry in lfs.dir(name) do
    local child = name:gsub("/$", "") .. "/" .. entry
    if
      entry:find("_spec%.lua$")
      or entry:find("^[^.]+$") and lfs.attributes(child, "mode") == "directory"
    then
      collect(child, files)
    end
  end
  return files
end

local files = {}
for _, name in ipairs(#arg > 0 and arg or { root .. "spec" }) do
  collect(name, files)
end

-- A file that fills the GPU's memory would fail the others, so it runs after them, alone.
local function runsAlone(file)
  return file:find("full_card_spec%.lua$") ~= nil
end

table.sort(files)

local device = os.getenv("GT_SPEC_DEVICE")
  or pcall(require("gtrun.core").cuda.count) and "gpu"
  or "host"
print(
  device == "gpu" and "Cuda tensors are on the GPU" or "Cuda tensors are on host-backed devices"
)

local totals = { 0, 0, 0 }

local function report(file, output, ok)
  local counts = { output:match("\ncounts (%d+) (%d+) (%d+) ([%d.]+)\n") }
  local passed, failed, skipped = counts[1] or 0, tonumber(counts[2] or 0), counts[3] or 0
  failed = (failed == 0 and not (ok and counts[1])) and 1 or failed
  print(
    ("%-4s %s (%d passed, %d pending, %s s)"):format(
      failed > 0 and "FAIL" or "ok",
      file,
      passed,
      skipped,
      counts[4] or "?"
    )
  )
  if failed > 0 then
    print((output:gsub("\ncounts [^\n]*\n", "")))
  end
  io.stdout:flush()
  totals = { totals[1] + passed, totals[2] + failed, totals[3] + skipped }
end

local environment = "GTRUN_SPLIT_GPU=2 OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive"
  .. (" GTRUN_ROCKS=%q"):format(os.getenv("GT_SPEC_ROCKS") or "/nonexistent")
-- For sh, which is given a spec and a file for its output, and prints that and the exit status.
local RUN_ONE = ('%s %s %q --device %s %q --one "$1" >"$2" 2>&1; echo "$2 $?"'):format(
  environment,
  os.getenv("GT_SPEC_WRAPPER") or "",
  program,
  device == "gpu" and "gpu" or "host:2",
  arg[0]
)

-- xargs starts the next file as soon as any ends, so a slow one holds up no other.
local function runAll(names, jobs)
  local words, specOf = {}, {}
  for _, name in ipairs(names) do
    local log = os.tmpname()
    specOf[log], words[#words + 1] = name, utils.quote_arg({ name, log })
  end
  local command = "printf '%%s\\0' %s | xargs -0 -n 2 -P %d sh -c %s sh"
  local pipe <close> =
    assert(io.popen(command:format(table.concat(words, " "), jobs, utils.quote_arg(RUN_ONE))))
  local function finish(log, ok)
    report(specOf[log], assert(utils.readfile(log)), ok)
    specOf[log] = nil
    os.remove(log)
  end
  for line in pipe:lines() do
    local log, status = line:match("^(.*) (%d+)$")
    finish(log, status == "0")
  end
  for log in pairs(specOf) do -- xargs itself has failed
    finish(log, false)
  end
end

local together, alone = {}, {}
for _, file in ipairs(files) do
  table.insert(runsAlone(file) and alone or together, file)
end
if together[1] then
  runAll(together, tonumber(os.getenv("GT_SPEC_JOBS")) or math.min(8, torch.getnumcores()) + 1)
end
if alone[1] then
  runAll(alone, 1)
end
print(("%d passed, %d failed, %d skipped"):format(table.unpack(totals)))
os.exit(totals[2] == 0 and totals[1] > 0, true)
