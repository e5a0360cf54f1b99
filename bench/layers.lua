-- Times single layers (forward and backward) and functions, with TF32 allowed, and prints a JSON line
-- for each, as pytorch_layers.py does. Given that program's output, it prints a comparison instead:
--
--   python3 bench/pytorch_layers.py > peer.jsonl && gtrun bench/layers.lua --against peer.jsonl

local cases = require("./layer_cases")
local gt = require("gt")
local json = require("gtrun.base.json")
local lapp = require("pl.lapp")

local opt = lapp([[
Times single layers and functions.
  --seconds (default 0.2)      spent timing each
  --against (optional string)  a file of pytorch_layers.py's output
  --tiny                       run each once on a small input, to see that it works
  <names...> (optional string) by default all of them
]])

local WARM_UP_CALLS = 3

---Each call is waited for, so the time includes the host's share.
---@param run fun()
---@return number microseconds of the median call
local function measure(run)
  for _ = 1, opt.tiny and 0 or WARM_UP_CALLS do
    run()
    cutorch.synchronize()
  end
  local timer, times, spent = torch.Timer(), {}, 0
  repeat
    timer:reset()
    run()
    cutorch.synchronize()
    times[#times + 1] = timer:time().real
    spent = spent + times[#times]
  until opt.tiny or spent > opt.seconds
  table.sort(times)
  return 1e6 * times[#times // 2 + 1]
end

local peer, wanted = {}, {}
if opt.against then
  for line in io.lines(opt.against) do
    local result = assert(json.decode(line)) --[[@as table]]
    peer[result.layer] = result.us
  end
  print("| Layer | gtrun, µs | PyTorch, µs | Speed |\n|---|--:|--:|--:|")
end
for _, name in ipairs(opt.names) do
  local known = require("pl.tablex").find_if(cases.list, function(case)
    return case.name == name
  end)
  lapp.assert(known, ("there is no case '%s' in layer_cases.lua"):format(name))
  wanted[name] = true
end

gt.setPrecision("tf32")
torch.setdefaulttensortype("torch.FloatTensor")
cases.tiny = opt.tiny
local failures = 0
for _, case in ipairs(cases.list) do
  if wanted[case.name] or not next(wanted) then
    local ran, us = pcall(function()
      return measure(case.prepare())
    end)
    local theirs = peer[case.name]
    if not ran then
      io.stderr:write(case.name, " failed: ", us, "\n")
      failures = failures + 1
    elseif theirs then
      print(("| %s | %.0f | %.0f | %.2fx |"):format(case.name, us, theirs, theirs / us))
    else
      print(('{"layer": "%s", "mode": "gtrun", "us": %.1f}'):format(case.name, us))
    end
    io.flush()
    collectgarbage()
  end
end
os.exit(failures == 0)
