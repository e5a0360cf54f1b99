-- What the builders of direct.lua and converted.lua have in common.

require("nn")
require("optim")

local parts = {}

---@param count integer
---@param classes integer
---@param options bench.Options
---@return torch.Tensor ids random, from 1, on the workload's device
function parts.ids(count, classes, options)
  local ids = torch.LongTensor(count):random(1, classes)
  return options.cpu and ids or ids:type("torch.CudaLongTensor")
end

---Learns random labels by cross-entropy, and SGD with momentum.
---@param model nn.Sequential
---@param images torch.Tensor
---@param classes integer
---@param options bench.Options
---@return bench.Workload
function parts.classifier(model, images, classes, options)
  model:get(1).gradInput = nil
  return {
    model = model,
    inputs = images,
    targets = parts.ids(images:size(1), classes, options),
    criterion = nn.CrossEntropyCriterion(),
    method = optim.sgd,
    config = { learningRate = 1e-3, momentum = 0.9, dampening = 0 },
  }
end

return parts
