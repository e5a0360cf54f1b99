-- failing.lua HOW FILE: saves a checkpoint after each step, until rank 2 goes wrong in the third.

require("nn")
require("optim")
local gt = require("gt")

local how, file = arg[1], arg[2]
local stalls = how == "freezes" or how == "sleeps"
local rank = gt.dist.init({ cpu = true, timeout = stalls and 1 or 100 })

local function signal(name)
  os.execute(("kill -%s $PPID"):format(name))
end

local step = 0
local function due(name)
  return how == name and rank == 2 and step == 3
end

local net = nn.Sequential():add(nn.Linear(4, 100)):add(nn.Tanh()):add(nn.Linear(100, 4))
net:get(2).updateGradInput = function(...)
  local _ = due("dies") and signal("KILL") or due("freezes") and signal("STOP")
  assert(not due("raises in backward"), "a bad layer")
  return nn.Tanh.updateGradInput(...)
end
local model = gt.dist.DataParallel(net, { bucketBytes = 1000 })
local parameters, gradients = model:getParameters()
local method, state, input = gt.dist.sharded(optim.adam), {}, torch.ones(2, 4)

local function objective()
  gradients:zero()
  pcall(model.backward, model, input, model:forward(input))
  return 0, gradients
end

while step < 5 do
  step = step + 1
  assert(not due("raises"), "a bad batch")
  if due("returns") then
    return
  end
  local _ = due("sleeps") and sys.sleep(100) or due("exits") and os.exit(3)
  gt.dist.allReduce(torch.ones(due("passes another shape") and 3 or 2))
  method(objective, parameters, state)
  gt.dist.save(file, { step = step, parameters = parameters, state = state })
end
print("the job went on")
