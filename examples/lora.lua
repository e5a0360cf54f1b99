-- Fine-tunes a chat model with LoRA, on a JSON Lines file that has a conversation on each line:
--
--   {"messages": [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Ahoy!"}]}
--
--   gtrun examples/lora.lua chats.jsonl --out tuned
--   gtrun examples/chat.lua --model tuned

require("nn")
require("optim")
local gt = require("gt")
local json = require("cjson.safe")
local lapp = require("pl.lapp")

local opt = lapp([[
Teaches a chat model the assistant's replies in a file, on the GPU where there is one.
  <chats> (string)               a JSON Lines file; each line has a list "messages", or is one
  --model (default 'HuggingFaceTB/SmolLM2-135M-Instruct')  a folder, or a name on the Hub
  --out (default 'lora-out')     folder for the adapters and the tokenizer
  --merge                        save a whole model there, and not the adapters
  --rank (default 16)            of the adapters
  --epochs (default 3)           passes over the file
  --batch (default 8)            conversations in a step
  --length (default 1024)        tokens of a conversation that are used
  --rate (default 0.0005)        the peak learning rate
  --precision (optional string)  float, half or bfloat16; by default 16 bits on a GPU
  --seed (default 1)             for the adapters and the order
  --cpu                          stay on the CPU
]])
for _, name in ipairs({ "rank", "epochs", "batch", "length" }) do
  lapp.assert(opt[name] >= 1 and opt[name] % 1 == 0, "--" .. name .. " takes a whole number from 1")
end

local IGNORED, WARMUP_SHARE, LARGEST_NORM = -100, 0.05, 1
local ROLES = { system = true, user = true, assistant = true, tool = true }

local onGpu = not opt.cpu and pcall(require, "cunn")
local tokenizer = gt.pretrained.tokenizer(opt.model)

---@param message string a format
---@param ... any
---@return any never
local function fail(message, ...)
  io.stderr:write(message:format(...), "\n")
  return os.exit(1)
end

---@param value any changed in place
---@return any value without the fields that are null
local function withoutNulls(value)
  for key, item in pairs(type(value) == "table" and value or {}) do
    value[key] = withoutNulls(item)
  end
  if value ~= json.null then
    return value
  end
end

---@param line string
---@return table sample its tokens and targets, and whether they were `cut`
local function readSample(line)
  if not utf8.len(line) then
    error("it is not UTF-8; save the file in that encoding", 0)
  end
  local record, problem = json.decode(line)
  if type(record) ~= "table" then
    error("expected a conversation in JSON, all on this line: " .. (problem or line), 0)
  end
  record = withoutNulls(record)
  for i, message in ipairs(type(record.messages) == "table" and record.messages or record) do
    if type(message) == "table" and message.role and not ROLES[message.role] then
      error(
        ("message %d has the role '%s', and not system, user, assistant or tool"):format(
          i,
          message.role
        ),
        0
      )
    end
  end
  local tokens, targets = tokenizer:chatSample(record.messages or record, { tools = record.tools })
  local used = { { 1, math.min(tokens:size(1), opt.length) } }
  if targets[used]:max() == IGNORED then
    error(("no reply starts within --length %d tokens"):format(opt.length), 0)
  end
  return { tokens[used], targets[used], cut = tokens:size(1) > opt.length }
end

---@type any, string?
local contents, problem = require("pl.utils").readfile(opt.chats, true)
local samples, number, cut = {}, 0, 0
for line in ((contents or fail("%s", problem)):gsub("\r\n?", "\n") .. "\n"):gmatch("(.-)\n") do
  number, line = number + 1, line:gsub("^\u{feff}", "")
  if line:find("%S") then
    local ok, sample = pcall(readSample, line)
    if not ok then
      fail("%s, line %d: %s", opt.chats, number, (tostring(sample):gsub("^.-chatSample: ", "")))
    end
    samples[#samples + 1], cut = sample, cut + (sample.cut and 1 or 0)
  end
end
if #samples == 0 then
  fail("%s has no conversations", opt.chats)
end
print(("%d conversations, of which %d are cut to %d tokens"):format(#samples, cut, opt.length))

local sixteen = onGpu and (cutorch.getDeviceProperties().major >= 8 and "bfloat16" or "half")
local model = gt.pretrained.model(opt.model, {
  type = opt.precision or sixteen or "float",
  device = onGpu and "cuda" or "cpu",
  frozen = true,
})
torch.manualSeed(opt.seed)
gt.nn.addLoRA(model, { rank = opt.rank }):training()
local parameters, gradients = model:getParameters()
print(("training %d parameters"):format(parameters:size(1)))

-- Padding follows the tokens, where a causal model does not look, so it needs no mask.
local longs = onGpu and "torch.CudaLongTensor" or "torch.LongTensor"
local loader = gt.data.loader({
  size = #samples,
  sample = function(index)
    return samples[index][1], samples[index][2]
  end,
  pad = { tokenizer.padding, IGNORED },
  padMultiple = onGpu and 32 or 1, -- few shapes, whose steps can then be replayed
  types = { longs, longs },
  batchSize = opt.batch,
  seed = opt.seed,
})
local steps = opt.epochs * #loader
local rateAt = gt.schedule.cosine({
  rate = opt.rate,
  warmup = math.floor(WARMUP_SHARE * steps),
  steps = steps + 1,
})
local config = { weightDecay = 0 }

for epoch = 1, opt.epochs do
  local total, bar <close> = 0, gt.log.progress(#loader, { label = "epoch " .. epoch })
  for batch, tokens, targets in loader:batches() do
    local input = { tokens = tokens, targets = targets }
    config.learningRate = rateAt(batch.step)
    optim.adamw(function()
      gradients:zero()
      local loss = model:forward(input)
      model:backward(input)
      gt.clipGradNorm(gradients, LARGEST_NORM)
      return loss, gradients
    end, parameters, config)
    total = total + model.output[1]
    bar:add(1)
  end
  if total - total ~= 0 then
    fail("the loss is %s; try a lower --rate", total)
  end
  print(("epoch %d: loss %.4f"):format(epoch, total / #loader))
end

gt.pretrained.save(opt.out, opt.merge and gt.nn.mergeLoRA(model) or model, tokenizer)
print("saved in " .. opt.out)
