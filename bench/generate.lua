-- Times greedy generation by GPT-2 124M at batch 1, as pytorch_generate.py does for transformers.
--
--   gtrun bench/generate.lua [float|half|bfloat16]

local core = require("gtrun.core")
local gt = require("gt")
require("cunn")

local PROMPT, TOKENS, RUNS = 32, 256, 3
local CLASSES = { float = "Cuda", half = "CudaHalf", bfloat16 = "CudaBFloat16" }

local kind = arg[1] or "float"
torch.setdefaulttensortype(("torch.%sTensor"):format(assert(CLASSES[kind], "unknown type")))
local model, prompt = gt.nn.GPT(), torch.LongTensor(PROMPT):random(50257)

local best = math.huge
for _ = 0, RUNS do
  local start = core.now()
  local ids = model:generate(prompt, { tokens = TOKENS, temperature = 0 })
  best = math.min(best, (core.now() - start) / #ids)
end
print(('{"mode": "gtrun", "type": "%s", "token_ms": %.3f}'):format(kind, 1e3 * best))
