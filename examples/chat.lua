-- Talks with a chat model. Each line of input is a message, and standard output has the replies.
--
--   gtrun examples/chat.lua [--model DIR] [--system TEXT] [--temperature 0.7]

require("nn")
local gt = require("gt")
local lapp = require("pl.lapp")

local opt = lapp([[
Talks with a chat model, on the GPU where there is one. Ctrl-D ends the chat.
  --model (default 'HuggingFaceTB/SmolLM2-135M-Instruct')  a folder, or a name on the Hub
  --system (optional string)       instructions for the model
  --tokens (default 256)           the most in a reply
  --temperature (optional number)  0 always takes the likeliest token; by default the model's own
  --seed (optional number)         makes the draws repeatable
  --precision (default bfloat16)   float, half or bfloat16
  --cpu                            stay on the CPU
]])
lapp.assert(opt.tokens >= 1 and opt.tokens % 1 == 0, "--tokens takes a whole number from 1")

local device = not opt.cpu and pcall(require, "cunn") and "cuda" or "cpu"
local tokenizer = gt.pretrained.tokenizer(opt.model)
local model =
  gt.pretrained.model(opt.model, { type = opt.precision, device = device, frozen = true })
lapp.assert(model.generate, opt.model .. " is no language model")
if model:findModules("gt.nn.LoRA")[1] then
  gt.nn.mergeLoRA(model) -- a folder from lora.lua
end
if opt.seed then
  torch.manualSeed(opt.seed)
end

local stop = { tokenizer.endOfText }
for _, token in ipairs(model.generation.stop or {}) do
  stop[#stop + 1] = token
end

local messages = { opt.system and { role = "system", content = opt.system } or nil }
local firstTurn = #messages + 1

---Forgets the oldest turns until a reply fits in the model's context.
---@return torch.Tensor tokens
local function prompt()
  local tokens = tokenizer:encodeChat(messages)
  while tokens:size(1) + opt.tokens > model.config.context and #messages > firstTurn do
    table.remove(messages, firstTurn)
    table.remove(messages, firstTurn)
    tokens = tokenizer:encodeChat(messages)
  end
  return tokens
end

---@param question string
local function answer(question)
  messages[#messages + 1] = { role = "user", content = question }
  local textOf, reply = tokenizer:stream({ special = false }), {}
  local function show(token)
    reply[#reply + 1] = textOf(token)
    io.write(reply[#reply]):flush()
  end
  model:generate(prompt(), {
    tokens = opt.tokens,
    temperature = opt.temperature,
    stop = stop,
    onToken = show,
  })
  show()
  io.write("\n"):flush()
  messages[#messages + 1] = { role = "assistant", content = table.concat(reply) }
end

io.stderr:write("> ")
local number = 0
for line in io.lines() do
  number, line = number + 1, line:gsub("^\u{feff}", ""):gsub("\r$", "")
  if not utf8.len(line) then
    io.stderr:write(("line %d is not UTF-8, and is left out\n"):format(number))
  elseif line:find("%S") then
    answer(line)
  end
  io.stderr:write("> ")
end
io.stderr:write("\n")
