-- Times saving and loading against a plain copy of the file, and cloning through a MemoryFile.

local nn = require("nn")

local USAGE = [[
usage: gtrun bench/files.lua clone          read a serialised model 50 times
       gtrun bench/files.lua copy FOLDER    save and load 1 GiB, beside cp
       gtrun bench/files.lua huge FOLDER    fill, sum, save and load 3 billion bytes
]]

---@param work function
---@return number seconds
---@return any result
local function timed(work)
  collectgarbage()
  local timer = torch.Timer()
  local result = work()
  return timer:time().real, result
end

---@return number gibibytes the most that the process has had resident
local function peakMemory()
  local status <close> = assert(io.open("/proc/self/status"))
  return status:read("a"):match("VmHWM:%s*(%d+)") / 2 ^ 20
end

local runs = {}

function runs.clone()
  local model = nn.Sequential()
  for _ = 1, 40 do
    model:add(nn.Sequential():add(nn.Linear(16, 16)):add(nn.Tanh()))
  end
  model:forward(torch.rand(4, 16))
  local file = torch.MemoryFile("w"):binary()
  local writing = timed(function()
    file:writeObject(model)
  end)
  local reading = timed(function()
    local clones = {}
    for i = 1, 50 do
      local reader = torch.MemoryFile(file:storage(), "r"):binary()
      clones[i] = reader:readObject()
      reader:close()
    end
    return clones
  end)
  print(("%d modules in %d bytes"):format(#model:listModules(), #file:storage() - 1))
  print(("write once %.1f ms, read 50 times %.1f ms"):format(writing * 1e3, reading * 1e3))
end

---A save syncs its file and a load does not, so each is set against the copy that does likewise.
---@param name string
function runs.copy(name)
  local copy, best = name .. ".copy", {}
  local function keepBest(key, work)
    local seconds, result = timed(work)
    best[key] = math.min(best[key] or seconds, seconds)
    return result
  end
  local function shell(command)
    return function()
      assert(os.execute(command:format(name, copy, copy)))
    end
  end
  local held = { torch.FloatTensor(2 ^ 28):fill(0.5) }
  for _ = 1, 3 do
    keepBest("save", function()
      torch.save(name, held[1])
    end)
    held[1] = nil
    held[1] = keepBest("load", function()
      return torch.load(name)
    end)
    keepBest("synced", shell("cp --reflink=never %q %q && sync %q"))
    os.remove(copy)
    keepBest("plain", shell("cp --reflink=never %q %q"))
    os.remove(copy)
    os.remove(name)
  end
  assert(held[1]:sum() == 2 ^ 27)
  print(
    ("save %.2f s, cp and sync %.2f s: %.2fx"):format(
      best.save,
      best.synced,
      best.save / best.synced
    )
  )
  print(("load %.2f s, cp %.2f s: %.2fx"):format(best.load, best.plain, best.load / best.plain))
  print(("peak memory %.2f GiB"):format(peakMemory()))
end

---@param name string
function runs.huge(name)
  local count = 3000000000
  local function step(label, work)
    local seconds, result = timed(work)
    print(("%s %.2f s"):format(label, seconds))
    return result
  end
  local held = { torch.ByteTensor(count) }
  step("fill", function()
    held[1]:fill(2)[count] = 9
  end)
  assert(step("sum", function()
    return held[1]:sum()
  end) == 2 * count + 7)
  step("save", function()
    torch.save(name, held[1])
  end)
  held[1] = nil
  local back = step("load", function()
    return torch.load(name)
  end)
  os.remove(name)
  assert(back:size(1) == count and back[count] == 9 and back:sum() == 2 * count + 7)
  print(("all values came back; peak memory %.2f GiB"):format(peakMemory()))
end

if not runs[arg[1]] or arg[1] ~= "clone" and not arg[2] then
  io.stderr:write(USAGE)
  os.exit(2)
end
runs[arg[1]](arg[2] and arg[2] .. "/gtrun-bench.t7")
