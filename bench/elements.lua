-- What one element of a CPU tensor costs from Lua, beside a call of math.floor. Prints a JSON line.
--
--   gtrun bench/elements.lua              nanoseconds for each
--   gtrun bench/elements.lua NAME COUNT   only runs one loop, for a tool that counts instructions

local json = require("gtrun.base.json")

local floor = math.floor
local vector, matrix = torch.FloatTensor(16):zero(), torch.FloatTensor(4, 4):zero()
local storage, place, x = vector:storage(), { 2, 3 }, 2.5

---@type table<string, fun(count: integer)>
-- stylua: ignore
local LOOPS = {
  nothing = function(count) for _ = 1, count do local _ = x end end,
  floor = function(count) for _ = 1, count do local _ = floor(x) end end,
  read = function(count) for _ = 1, count do local _ = vector[7] end end,
  write = function(count) for _ = 1, count do vector[7] = x end end,
  storage_read = function(count) for _ = 1, count do local _ = storage[7] end end,
  storage_write = function(count) for _ = 1, count do storage[7] = x end end,
  read_by_table = function(count) for _ = 1, count do local _ = matrix[place] end end,
  read_through_row = function(count) for _ = 1, count do local _ = matrix[2][3] end end,
}

if arg[1] then
  local loop = assert(LOOPS[arg[1]], "there is no such loop")
  return loop(assert(math.tointeger(tonumber(arg[2] or "")), "expected a count after the name"))
end

-- The loops take turns, and each keeps its best time, so that a busy machine slows none unfairly.
local COUNT, best = 20000, {}
for _ = 1, 40 do
  for name, loop in pairs(LOOPS) do
    local before = torch.tic()
    loop(COUNT)
    best[name] = math.min(best[name] or math.huge, torch.toc(before))
  end
end

local report, keys = {}, {}
for name, seconds in pairs(best) do
  if name ~= "nothing" then
    keys[#keys + 1] = name .. "_ns"
    report[name .. "_ns"] = math.floor((seconds - best.nothing) / COUNT * 1e10) / 10
  end
end
table.sort(keys)
io.write(json.encode(report, { order = keys }), "\n")
