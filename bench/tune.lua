-- Times a fine-tuning step on a GPU, and prints the JSON line that pytorch_tune.py does.
--
--   gtrun bench/tune.lua lora|bert
--
-- lora: adapters of rank 16 on all the blocks' linear layers of a Llama 3.2 1B; 4 x 1024 tokens.
-- bert: all of BERT-base with a classifier and dropout; 32 texts a batch, padded to 64 to 192 tokens.
-- Both have random weights, work in bfloat16, clip the gradient, take a step of AdamW and read the loss.

require("cunn")
require("optim")
local configuration = require("gt.pretrained.configuration")
local core = require("gtrun.core")
local families = require("gt.pretrained.families")
local gt = require("gt")
local json = require("gtrun.base.json")
local lapp = require("pl.lapp")
local report = require("./report")

local LLAMA = {
  model_type = "llama",
  vocab_size = 128256,
  hidden_size = 2048,
  intermediate_size = 8192,
  num_hidden_layers = 16,
  num_attention_heads = 32,
  num_key_value_heads = 8,
  tie_word_embeddings = true,
  rope_theta = 500000,
}

---What gt.pretrained.model builds for a config, with weights drawn in the place of a file's.
---@param config table
---@param head string
---@param frozen? boolean
---@return nn.Module
local function randomModel(config, head, frozen)
  local family = families[config.model_type]
  local options = configuration.read(family, config, "config", {})
  local _ <close> = require("gt.nn.drawing").suspend(frozen)
  options.classes = 2
  torch.setdefaulttensortype("torch.CudaBFloat16Tensor")
  local model = require("gt.pretrained.transformer").build(family, options, head, "config")
  torch.setdefaulttensortype("torch.FloatTensor")
  for _, parameter in pairs((model:namedParameters())) do
    if parameter:dim() > 1 then
      parameter:normal(0, 0.02)
    end
  end
  return model
end

---@param limit integer
---@param ... integer sizes
---@return torch.Tensor
local function randomIds(limit, ...)
  return torch.LongTensor(...):random(limit):type("torch.CudaLongTensor")
end

---Each gives the model, its batches, and a function that takes a batch forward and backward.
local workloads = {}

function workloads.lora()
  local model = gt.nn.addLoRA(randomModel(LLAMA, "causalLM", true), { rank = 16 })
  local batch = {
    tokens = randomIds(LLAMA.vocab_size, 4, 1024),
    targets = randomIds(LLAMA.vocab_size, 4, 1024),
  }
  return model,
    { batch },
    function(input)
      local loss = model:forward(input)
      model:backward(input)
      return loss
    end
end

function workloads.bert()
  local model, batches = randomModel({ model_type = "bert" }, "sequence"), {}
  local criterion, labels = nn.CrossEntropyCriterion():type(model:type()), randomIds(2, 32)
  for i = 0, 16 do
    local longest = 64 + 8 * (7 * i % 17)
    local mask = torch.LongTensor(32, longest):zero()
    for row = 0, 31 do
      mask[row + 1]:narrow(1, 1, longest - longest * (11 * row % 32) // 40):fill(1)
    end
    batches[i + 1] =
      { tokens = randomIds(30522, 32, longest), mask = mask:type("torch.CudaLongTensor") }
  end
  return model,
    batches,
    function(input)
      local loss = criterion:forward(model:forward(input), labels)
      model:backward(input, criterion:backward(model.output, labels))
      return loss
    end
end

local opt = lapp([[
Times a fine-tuning step.
  --trace (optional string)  then profile one more pass over the batches, into this file
  <workload> (lora|bert)
]])
local name = opt.workload
local started = core.now()
local model, batches, differentiate = workloads[name]()
local parameters, gradients = model:getParameters()
local config = { learningRate = 2e-5 }
model:training()

---@return number seconds a step, on average over all the batches
---@return number loss the last
local function pass()
  local before, last = core.now(), nil
  for _, batch in ipairs(batches) do
    local _, losses = optim.adamw(function()
      gradients:zero()
      local loss = differentiate(batch)
      gt.clipGradNorm(gradients, 1)
      return loss, gradients
    end, parameters, config)
    last = torch.isTensor(losses[1]) and losses[1][1] or losses[1]
    cutorch.synchronize()
  end
  return (core.now() - before) / #batches, last
end

local _, loss = pass()
local firstPass = core.now() - started
for _ = 1, 3 do
  pass()
end
collectgarbage()
gt.memory(nil, true)
local times, deadline = {}, core.now() + 1
while #times < 5 or core.now() < deadline do
  times[#times + 1], loss = pass()
end
table.sort(times)
print(json.encode({
  workload = name,
  mode = "gtrun",
  step_ms = math.floor(1e5 * times[(#times + 1) // 2] + 0.5) / 100,
  first_pass_s = math.floor(10 * firstPass + 0.5) / 10,
  peak_mib = select(2, gt.memory()) >> 20,
  loss = math.floor(1e3 * loss + 0.5) / 1e3,
}, { order = { "workload", "mode", "step_ms" } }))
report.trace(opt.trace, pass)
