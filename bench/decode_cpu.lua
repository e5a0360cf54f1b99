-- Times greedy decoding at batch 1 by SmolLM2 135M on the CPU, as pytorch_decode_cpu.py does for
-- transformers. token_ms is the best of three runs, each from the first new token to the last.
--
--   OMP_NUM_THREADS=N gtrun bench/decode_cpu.lua

local gt = require("gt")

local MODEL, PROMPT, TOKENS, RUNS = "HuggingFaceTB/SmolLM2-135M-Instruct", 32, 64, 3

local prompt = torch.range(1001, 1000 + PROMPT):totable()
for _, kind in ipairs({ "float", "bfloat16" }) do
  local model, best = gt.pretrained.model(MODEL, { type = kind }), math.huge
  for _ = 1, RUNS do
    local timer
    model:generate(prompt, {
      tokens = TOKENS,
      temperature = 0,
      stop = false,
      onToken = function()
        timer = timer or torch.Timer()
      end,
    })
    best = math.min(best, timer:time().real / (TOKENS - 1))
  end
  local line = '{"mode": "gtrun", "type": "%s", "threads": %d, "token_ms": %.2f}'
  print(line:format(kind, torch.getnumthreads(), 1e3 * best))
end
