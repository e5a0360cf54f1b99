-- Continues a text with GPT-2. Standard output is the prompt and its continuation, nothing else.
--
--   gtrun examples/gpt2/generate.lua [--model DIR] --prompt TEXT [--tokens 50] [--temperature 0.8]

require("nn")
local gt = require("gt")
local lapp = require("pl.lapp")

local opt = lapp([[
Continues a text with GPT-2, on the GPU where there is one.
  --model (default 'openai-community/gpt2')  a folder, or a name on the Hugging Face Hub
  --prompt (optional string)                 the start of the text
  --tokens (default 50)                      how many to add, unless the model ends the text sooner
  --temperature (default 0.8)                0 always takes the likeliest token
  --top (default 0)                          draw from only so many likeliest tokens; 0 for all
  --seed (optional number)                   makes the draws repeatable
  --precision (default float)                float, half or bfloat16
  --cpu                                      stay on the CPU
]])
for _, name in ipairs({ "tokens", "top" }) do
  lapp.assert(opt[name] >= 0 and opt[name] % 1 == 0, "--" .. name .. " takes a whole number from 0")
end
lapp.assert(opt.temperature >= 0, "--temperature takes a number from 0")

local kind = ({ float = "Float", half = "Half", bfloat16 = "BFloat16" })[opt.precision]
lapp.assert(kind, "--precision takes float, half or bfloat16")
if not opt.cpu and pcall(require, "cunn") then
  kind = kind == "Float" and "Cuda" or "Cuda" .. kind
end

local model = gt.pretrained.model(opt.model):type("torch." .. kind .. "Tensor")
local tokenizer = gt.pretrained.tokenizer(opt.model)
local prompt = tokenizer:encode(opt.prompt or ""):totable()
prompt[1] = prompt[1] or tokenizer.endOfText -- in training, each text followed the end of another
lapp.assert(prompt[1], "this model needs a --prompt")
if opt.seed then
  torch.manualSeed(opt.seed)
end

local textOf = tokenizer:stream()
io.write(opt.prompt or ""):flush()
model:generate(prompt, {
  tokens = opt.tokens,
  temperature = opt.temperature,
  topK = opt.top > 0 and opt.top or nil,
  stop = tokenizer.endOfText,
  onToken = function(token)
    if token <= tokenizer.size then -- a model's vocabulary may be padded
      io.write(textOf(token)):flush()
    end
  end,
})
io.write(textOf()):flush()
io.stderr:write("\n") -- so that a shell's prompt starts a line
