-- What a script pays outside its model: drawing weights, and joining and formatting text.
--
-- Times are of the processor, so set OMP_NUM_THREADS=1.
--
--   gtrun bench/runtime.lua      lua5.4 bench/runtime.lua gives stock Lua's times for the text

---@param name string
---@param count integer of elements or calls in one run
---@param run fun(count: integer)
local function report(name, count, run)
  local best = math.huge
  for _ = 1, 7 do
    local start = os.clock()
    run(count)
    best = math.min(best, os.clock() - start)
  end
  print(("%-32s %7.1f ns"):format(name, best / count * 1e9))
end

local left, right = "abc", "def"

report("string .. string", 200000, function(count)
  for _ = 1, count do
    local _ = left .. right
  end
end)

report("string .. integer", 200000, function(count)
  for i = 1, count do
    local _ = left .. i
  end
end)

report("format('%s/%s')", 200000, function(count)
  for _ = 1, count do
    local _ = ("%s/%s"):format(left, right)
  end
end)

report("format('%d: %s %.2f')", 200000, function(count)
  for i = 1, count do
    local _ = ("%d: %s %.2f"):format(i, left, 0.5)
  end
end)

for _, kind in ipairs(torch and { "Float", "Double" } or {}) do
  local weights = torch[kind .. "Tensor"](4000000):zero()
  for _, distribution in ipairs({ "normal", "uniform" }) do
    report(("%sTensor:%s, an element"):format(kind, distribution), weights:nElement(), function()
      weights[distribution](weights)
    end)
  end
end
