-- Saves a release's files, with what they compute. Run it once, with that release, and never again
-- for the same folder:
--
--   build/gtrun --device host spec/release/write.lua spec/release/COMMIT

local gt = require("gt")
local work = require("spec.release.work")

local folder = assert(arg[1], "expected a folder") .. "/"
assert(not paths.dirp(folder), "that folder exists, and a release's files never change")
paths.mkdir(folder)
torch.setdefaulttensortype("torch.FloatTensor")
torch.manualSeed(1)

for name, build in pairs(work.models) do
  local model, input = build()
  local output, gradient = work.step(model, input)
  local saved = { model = model, input = input, output = output, gradient = gradient }
  torch.save(folder .. name .. ".t7", saved)
end

local parts, train = work.run()
train(6)
gt.checkpoint.save(folder .. "checkpoint.t7", parts)
torch.save(folder .. "continued.t7", train(3))

gt.pretrained.save(folder .. "folder", torch.load(folder .. "gpt2.t7").model)
