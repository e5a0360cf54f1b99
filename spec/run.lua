-- Runs the specs, each file in a process of its own, and sums up.
--
--   build/gtrun spec/run.lua [files or folders]
--
-- Cuda tensors go to two contexts on the GPU where one is usable, or else to two host-backed devices.
-- GT_SPEC_DEVICE=host or gpu decides that instead. GT_SPEC_JOBS sets how many files run at once,
-- and GT_SPEC_WRAPPER is put in front of each command, for a tool such as compute-sanitizer.
-- Installed rocks are hidden, unless GT_SPEC_ROCKS names their tree.

local lfs = require("lfs")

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

table.sort(files, function(a, b)
  if runsAlone(a) ~= runsAlone(b) then
    return runsAlone(b)
  end
  return a < b
end)

local device = os.getenv("GT_SPEC_DEVICE")
  or pcall(require("gtrun.core").cuda.count) and "gpu"
  or "host"
print(
  device == "gpu" and "Cuda tensors are on the GPU" or "Cuda tensors are on host-backed devices"
)

local totals = { 0, 0, 0 }

local function start(file)
  local environment = "GTRUN_SPLIT_GPU=2 OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive"
    .. (" GTRUN_ROCKS=%q"):format(os.getenv("GT_SPEC_ROCKS") or "/nonexistent")
  local command = (environment .. " %s %q --device %s %q --one %q 2>&1"):format(
    os.getenv("GT_SPEC_WRAPPER") or "",
    program,
    device == "gpu" and "gpu" or "host:2",
    arg[0],
    file
  )
  return { file = file, pipe = assert(io.popen(command)) }
end

local function finish(job)
  local output = job.pipe:read("a")
  local ok = job.pipe:close()
  local counts = { output:match("\ncounts (%d+) (%d+) (%d+) ([%d.]+)\n") }
  local passed, failed, skipped = counts[1] or 0, tonumber(counts[2] or 0), counts[3] or 0
  failed = (failed == 0 and not (ok and counts[1])) and 1 or failed
  print(
    ("%-4s %s (%d passed, %d pending, %s s)"):format(
      failed > 0 and "FAIL" or "ok",
      job.file,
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

local running, jobs =
  {}, tonumber(os.getenv("GT_SPEC_JOBS")) or math.min(8, torch.getnumcores()) + 1
for _, file in ipairs(files) do
  while #running >= (runsAlone(file) and 1 or jobs) do
    finish(table.remove(running, 1))
  end
  running[#running + 1] = start(file)
end
for _, job in ipairs(running) do
  finish(job)
end
print(("%d passed, %d failed, %d skipped"):format(table.unpack(totals)))
os.exit(totals[2] == 0 and totals[1] > 0, true)
